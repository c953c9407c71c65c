package web

import (
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/kin/kin"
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

func TestAWriteSeesAChangeJustAfterItsRead(t *testing.T) {
	// This lamp's validator runs after the value has been compared, and before it is stored.
	f := newFixture(t, Options{Write: true})
	racing := kin.New[racingLamp]()
	must(t, kin.Add(t.Context(), f.root, "racing", racing))
	racer.Store(racing)
	w := f.post("set", `{"path": "/racing", "property": "level", "text": "5", "was": "0"}`)
	if got := racing.Level.Get(); w.Code != http.StatusConflict || got != 7 {
		t.Errorf("%d %s, and the level is %d", w.Code, w.Body, got)
	}
}

type racingLamp struct {
	kin.Object
	Level kin.Var[int] `kin:"level"`
}

// racer is set to 7 by the next check of a level.
var racer atomic.Pointer[racingLamp]

func init() {
	kin.Define("racing-lamp", func(c *kin.Def[racingLamp]) {
		kin.Validate(c, "level", func(int) error {
			l := racer.Swap(nil)
			if l == nil {
				return nil
			}
			return l.Level.Set(7)
		})
	})
}
