package web

import (
	"net/http"
	"testing"
)

func TestWritesCheckTheOldValue(t *testing.T) {
	f := newFixture(t, Options{Write: true})
	must(t, f.lamp.Level.Set(1<<64-1))
	for _, c := range []struct {
		operation, rest string
		status          int
		level           uint64
	}{
		{"set", `"text": "5", "was": "18446744073709551614"`, http.StatusConflict, 1<<64 - 1},
		{"unset", `"was": "1"`, http.StatusConflict, 1<<64 - 1},
		{"set", `"text": "5", "was": "18446744073709551615"`, http.StatusOK, 5},
		{"set", `"text": "6"`, http.StatusOK, 6},
		{"unset", `"was": "6"`, http.StatusOK, 0},
	} {
		w := f.post(c.operation, `{"path": "/lamp", "property": "level", `+c.rest+`}`)
		if got := f.lamp.Level.Get(); w.Code != c.status || got != c.level {
			t.Errorf("%s %s: %d %s, and the level is %d", c.operation, c.rest, w.Code, w.Body, got)
		}
	}
}
