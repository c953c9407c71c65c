package board_test

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kin/kin/internal/hosttest"
)

// A monitor is a raw QMP connection.
type monitor struct {
	*testing.T
	conn net.Conn
	in   *json.Decoder
}

func newMonitor(t *testing.T, socket string) monitor {
	conn, err := net.Dial("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	conn.SetDeadline(time.Now().Add(2 * time.Minute))
	m := monitor{t, conn, json.NewDecoder(bufio.NewReader(conn))}
	m.next() // the greeting
	m.run("qmp_capabilities {}", 0)
	return m
}

// next returns a message without what must differ: times, and the words of errors.
func (m monitor) next() string {
	var message map[string]any
	if err := m.in.Decode(&message); err != nil {
		m.Fatal(err)
	}
	delete(message, "timestamp")
	if failure, ok := message["error"].(map[string]any); ok {
		delete(failure, "desc")
	}
	return fmt.Sprint(message)
}

// run returns the reply to "COMMAND ARGUMENTS" and a number of events, which may come before or after it.
func (m monitor) run(line string, events int) []string {
	command, args, _ := strings.Cut(line, " ")
	fmt.Fprintf(m.conn, `{"execute": %q, "arguments": %s}`, command, args)
	var messages []string
	for range 1 + events {
		messages = append(messages, m.next())
	}
	slices.Sort(messages)
	return messages
}

func TestAnswersAsQEMUDoes(t *testing.T) {
	program := hosttest.Build(t, "examples/board")
	board := func(t *testing.T) monitor {
		return newMonitor(t, hosttest.Kin(t, program, "--object", "board,id=b"))
	}

	t.Run("run state", func(t *testing.T) {
		kin, qemu := board(t), newMonitor(t, hosttest.QEMU(t, "none"))
		qemu.run("cont {}", 1) // it was started with -S
		for _, step := range []struct {
			command string
			events  int
		}{
			{"cont", 0}, {"system_reset", 1}, {"stop", 1}, {"stop", 0}, {"cont", 1},
			{"stop", 1}, {"system_reset", 1}, {"stop", 0}, {"cont", 1}, {"stop", 1},
		} {
			answers := func(m monitor) []string {
				return append(m.run(step.command+" {}", step.events), m.run("query-status {}", 0)...)
			}
			if got, want := answers(kin), answers(qemu); !slices.Equal(got, want) {
				t.Fatalf("%s:\nkin  %s\nQEMU %s", step.command, got, want)
			}
		}
	})

	t.Run("devices", func(t *testing.T) {
		kin, qemu := board(t), newMonitor(t, hosttest.QEMU(t, "pc", "-device", "qemu-xhci"))
		for _, step := range []struct {
			what, kin, qemu string // an empty qemu is the same as kin
			events          int
		}{
			{"one bus fits", `device_add {"driver": "uart", "id": "a"}`, `device_add {"driver": "usb-mouse", "id": "a"}`, 0},
			{"the id is taken", `device_add {"driver": "uart", "id": "a"}`, `device_add {"driver": "usb-mouse", "id": "a"}`, 0},
			{"no bus fits", `device_add {"driver": "card", "id": "c"}`, `device_add {"driver": "scsi-cd", "id": "c"}`, 0},
			{"the wrong bus", `device_add {"driver": "card", "id": "c", "bus": "b/bus"}`, `device_add {"driver": "scsi-cd", "id": "c", "bus": "pci.0"}`, 0},
			{"an unplug", `device_del {"id": "a"}`, "", 1},
			{"no such device", `device_del {"id": "a"}`, "", 0},
			{"a bridge", `device_add {"driver": "expander", "id": "x"}`, `device_add {"driver": "usb-bot", "id": "x"}`, 0},
			{"behind the bridge", `device_add {"driver": "card", "id": "c"}`, `device_add {"driver": "scsi-cd", "id": "c"}`, 0},
			{"a slot", `device_add {"driver": "card", "id": "d", "slot": 9}`, `device_add {"driver": "pci-testdev", "id": "d", "addr": "9"}`, 0},
			{"the slot is taken", `device_add {"driver": "card", "id": "e", "slot": 9}`, `device_add {"driver": "pci-testdev", "id": "e", "addr": "9"}`, 0},
			{"the guest is asked", `device_del {"id": "d"}`, "", 0},
			{"and asked again", `device_del {"id": "d"}`, "", 0},
			{"and has not answered", `qom-get {"path": "/machine/peripheral/d", "property": "realized"}`, "", 0},
		} {
			got, want := kin.run(step.kin, step.events), qemu.run(cmp.Or(step.qemu, step.kin), step.events)
			if !slices.Equal(got, want) {
				t.Fatalf("%s:\nkin  %s\nQEMU %s", step.what, got, want)
			}
		}
		kin.run(`kin-call {"path": "b/bus", "method": "write", "input": {"addr": 536870912, "value": 9}}`, 1) // the guest gives up d
		got, want := kin.run(`device_del {"id": "x"}`, 2), qemu.run(`device_del {"id": "x"}`, 2)
		if !slices.Equal(got, want) {
			t.Errorf("unplugging the bridge:\nkin  %s\nQEMU %s", got, want)
		}
	})
}
