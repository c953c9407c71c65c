package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kin/kin/internal/hosttest"
	"github.com/kin/kin/qmp"
	"github.com/kin/kin/visit"
	"github.com/kin/kin/visit/jsonvisit"
)

// TestHotPlug drives the program, in its own process, over a socket.
func TestHotPlug(t *testing.T) {
	dir := t.TempDir()
	console, second := filepath.Join(dir, "console"), filepath.Join(dir, "second")
	client := hosttest.Dial(t, hosttest.Kin(t, "board",
		"--object", "chardev-file,id=console,path="+console,
		"--object", "chardev-file,id=second,path="+second,
		"--object", "board,id=b,chardev=console"))
	execute := func(command, args string) (string, error) {
		node, err := jsonvisit.Parse([]byte(args))
		if err != nil {
			t.Fatal(err)
		}
		var result visit.Node
		result, err = client.Execute(t.Context(), command, node)
		return result.Text, err
	}
	must := func(command, args string) string {
		t.Helper()
		result, err := execute(command, args)
		if err != nil {
			t.Fatalf("%s %s: %v", command, args, err)
		}
		return result
	}
	refused := func(command, args, cause string) {
		t.Helper()
		if _, err := execute(command, args); !errors.Is(err, qmp.GenericError) || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s %s: got %v, want %q", command, args, err, cause)
		}
	}
	const output = "Hello from RV32IM\n1! = 1\n2! = 2\n3! = 6\n4! = 24\n5! = 120\n"
	haltsWith := func(file, want string) {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
			if must("qom-get", `{"path": "cpu", "property": "status"}`) != "running" {
				break
			}
		}
		if got, err := os.ReadFile(file); string(got) != want {
			t.Fatalf("%s holds %q, %v; want %q", filepath.Base(file), got, err, want)
		}
	}
	haltsWith(console, output)

	const (
		poke = `{"path": "b/bus", "method": "write", "input": {"addr": 536870912, "size": 1, "value": 33}}`
		sent = `{"path": "/machine/peripheral/u1", "property": "sent"}`
	)
	refused("kin-call", poke, "no device at 0x20000000")
	refused("device_add", `{"driver": "uart", "id": "u1", "bus": "b/bus", "base": 268435460}`, "overlaps that of /objects/b/uart")
	refused("device_add", `{"driver": "uart", "id": "u1", "base": 536870912}`, "system-bus")
	must("device_add", `{"driver": "uart", "id": "u1", "bus": "b/bus", "base": 536870912, "chardev": "second"}`)
	must("kin-call", poke)
	if got := must("qom-get", sent); got != "1" {
		t.Errorf("the new UART has sent %s bytes", got)
	}
	refused("object-del", `{"id": "b"}`, "/machine/peripheral/u1")

	// A reset reaches the new device, and the first UART follows its link.
	must("qom-set", `{"path": "b", "property": "chardev", "value": "second"}`)
	must("kin-call", `{"path": "b", "method": "reset"}`)
	haltsWith(second, "!"+output)
	if got := must("qom-get", sent); got != "0" {
		t.Errorf("after a reset the new UART has sent %s bytes", got)
	}

	deleted := client.Subscribe(qmp.DeviceDeleted.Name())
	must("device_del", `{"id": "u1"}`)
	if _, err := deleted.Next(t.Context()); err != nil {
		t.Fatal(err)
	}
	refused("kin-call", poke, "no device at 0x20000000")
	must("object-del", `{"id": "b"}`)
}
