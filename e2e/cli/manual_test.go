package cli

import (
	"os"
	"strings"
	"testing"

	"github.com/kin/kin/internal/hosttest"
)

// TestManual replays the transcript that opens docs/cli.md.
func TestManual(t *testing.T) {
	manual, err := os.ReadFile("../../docs/cli.md")
	if err != nil {
		t.Fatal(err)
	}
	_, transcript, _ := strings.Cut(string(manual), "```console\n$ board run --object board,id=b ")
	transcript, _, _ = strings.Cut(transcript, "```")
	steps := strings.Split(transcript, "$ kin ")[1:]
	if len(steps) == 0 {
		t.Fatal("the manual has no transcript")
	}
	s := session{t, hosttest.Build(t, "cmd/kin"), hosttest.Kin(t, hosttest.Build(t, "examples/board"), "--object", "board,id=b")}
	for s.want(0, "get cpu status") == "running\n" {
	}
	for _, step := range steps {
		line, want, _ := strings.Cut(step, "\n")
		if got := s.want(0, line); got != want {
			t.Errorf("kin %s printed\n%swant\n%s", line, got, want)
		}
	}
}
