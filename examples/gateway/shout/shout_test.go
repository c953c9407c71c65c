package shout

import (
	"testing"

	"github.com/kin/kin"
	"github.com/kin/kin/examples/gateway/filter"
)

func TestShout(t *testing.T) {
	s := kin.New[Shout]()
	defer s.Release()
	for _, c := range []struct{ encoding, body, want string }{
		{"", "héllo", "HÉLLO"},
		{"", "\x89png", "\x89png"},
		{"br", "abc", "abc"},
	} {
		r := filter.Response{Body: []byte(c.body)}
		if c.encoding != "" {
			r.Header = map[string][]string{"Content-Encoding": {c.encoding}}
		}
		if got, err := filter.OnResponse.Send(t.Context(), &s.Filter, r); err != nil || string(got.Body) != c.want {
			t.Errorf("%q: got %q, %v", c.body, got.Body, err)
		}
	}
	if n := s.Shouted.Get(); n != 1 {
		t.Errorf("shouted %d times", n)
	}
}
