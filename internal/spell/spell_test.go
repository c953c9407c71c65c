package spell

import (
	"slices"
	"strings"
	"testing"
)

func TestNearest(t *testing.T) {
	known := slices.Values([]string{"path", "level", "poll-grow", "bath"})
	for name, want := range map[string]string{
		"paht": "path", "LEVEL": "level", "poll_grow": "poll-grow", "math": "bath",
		"unrelated": "", "": "", strings.Repeat("p", 1<<20): "",
	} {
		if got := Nearest(name, known); got != want {
			t.Errorf("Nearest(%.20q) = %q, want %q", name, got, want)
		}
	}
}
