package limits

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
)

func TestDocumentMemory(t *testing.T) {
	const anyValue = objects + " a:\n  type: box\n  any:\n"
	for _, c := range []struct {
		name string
		most int // MiB
		text func() string
	}{
		{"ordinary.yaml", 256, func() string {
			return objects + numbered("  o%[1]d:\n    type: box\n    plain: %[1]d\n    text: hello %[1]d\n", 100_000)
		}},
		{"ordinary.json", 256, func() string {
			return jsonBoxWith(`"parts": [` + numbered(`{"id": "p%[1]d", "plain": %[1]d, "text": "hello"},`, 100_000) + "]")
		}},
		{"mappings.yaml", 1536, func() string { return anyValue + rep("  - a: 0\n", 2_000_000) }},
		{"nested.json", 1536, func() string { // as many mappings and values as there may be
			return jsonBoxWith(`"any": [` + rep(rep(`{"":`, 100)+"0"+rep("}", 100)+",", 25_990) + rep("[[[0]]],", 390_000) + "]")
		}},
		{"brackets.yaml", 1536, func() string { return anyValue + "   {" + numbered("k%[1]x,", 1_500_000) + "}" }},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			must(t, os.WriteFile(c.name, []byte(c.text()), 0o600))
			// A process's peak starts from its parent's, so a small one has to measure it.
			cmd := capped(t, "check", c.name)
			cmd.Args = append([]string{"time", "-f", "%M", "-o", "peak"}, cmd.Args...)
			cmd.Path, cmd.Err = exec.LookPath("time")
			cmd.Env = append(cmd.Env, "GOGC=100")
			must(t, cmd.Run())
			text, err := os.ReadFile("peak")
			must(t, err)
			kib, err := strconv.Atoi(strings.TrimSpace(string(text)))
			must(t, err)
			t.Logf("%d MiB", kib/KiB)
			if kib/KiB > c.most {
				t.Errorf("want at most %d MiB", c.most)
			}
		})
	}
}
