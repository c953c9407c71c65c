package board_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kin/kin/internal/hosttest"
)

// TestGuestGivesUpACard runs a program that ejects each card that it is asked for.
func TestGuestGivesUpACard(t *testing.T) {
	image := filepath.Join(t.TempDir(), "image")
	program := assemble(t, `lui s0, 0x20000; lui s1, 0x10001; li s2, 5
		poll: sw s2, 4(s1); wfi; lw t0, 0(s0); beqz t0, poll; sw t0, 0(s0); j poll`+"\n")
	if err := os.WriteFile(image, program, 0o600); err != nil {
		t.Fatal(err)
	}
	m := newMonitor(t, hosttest.Kin(t, hosttest.Build(t, "examples/board"), "--object", "board,id=b,firmware="+image))
	m.run(`device_add {"driver": "expander", "id": "x"}`, 0)
	m.run(`system_reset {}`, 1) // the program has faulted if it began before that
	for _, id := range []string{"a", "b", "c"} {
		m.run(`device_add {"driver": "card", "id": "`+id+`"}`, 0)
	}
	for _, id := range []string{"b", "a", "c"} {
		got := strings.Join(m.run(`device_del {"id": "`+id+`"}`, 1), " ")
		if !strings.Contains(got, "path:/machine/peripheral/"+id+"] event:DEVICE_DELETED] map[return:") {
			t.Errorf("deleting %s: %s", id, got)
		}
	}
}
