package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kin/kin/internal/hosttest"
	"github.com/kin/kin/qmp"
	"github.com/kin/kin/visit/jsonvisit"
)

const output = "Hello from RV32IM\n1! = 1\n2! = 2\n3! = 6\n4! = 24\n5! = 120\n"

// A process is the program, driven over a socket. Its board prints to a file.
type process struct {
	*testing.T
	socket, console string
	client          *qmp.Client
}

func newProcess(t *testing.T, console string, args ...string) process {
	socket := hosttest.Kin(t, "board", append(args,
		"--object", "chardev-file,id=console,path="+console, "--object", "board,id=b,chardev=console")...)
	return process{t, socket, console, hosttest.Dial(t, socket)}
}

func (p process) execute(command, args string) (string, error) {
	node, err := jsonvisit.Parse([]byte(args))
	if err != nil {
		p.Fatal(err)
	}
	result, err := p.client.Execute(p.Context(), command, node)
	return result.Text, err
}

func (p process) must(command, args string) string {
	p.Helper()
	result, err := p.execute(command, args)
	if err != nil {
		p.Fatalf("%s %s: %v", command, args, err)
	}
	return result
}

func (p process) refused(command, args, cause string) {
	p.Helper()
	if _, err := p.execute(command, args); !errors.Is(err, qmp.GenericError) || !strings.Contains(err.Error(), cause) {
		p.Errorf("%s %s: got %v, want %q", command, args, err, cause)
	}
}

func (p process) get(path, property string) string {
	p.Helper()
	return p.must("qom-get", `{"path": "`+path+`", "property": "`+property+`"}`)
}

func (p process) want(path, property, want string) {
	p.Helper()
	if got := p.get(path, property); got != want {
		p.Errorf("%s of %s is %s, want %s", property, path, got, want)
	}
}

// command runs the program as a client.
func (p process) command(args ...string) {
	p.Helper()
	if out, err := exec.Command("board", append(args, "--connect", "unix:"+p.socket)...).CombinedOutput(); err != nil {
		p.Fatalf("%v: %v\n%s", args, err, out)
	}
}

func (p process) await(what string, done func() bool) {
	p.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.Fatal("still waiting for", what)
		}
	}
}

func (p process) awaitHalt() {
	p.Helper()
	p.await("a halt", func() bool { return p.get("cpu", "status") != "running" })
}

func (p process) read(file string) string {
	p.Helper()
	text, err := os.ReadFile(file)
	if err != nil {
		p.Fatal(err)
	}
	return string(text)
}

func (p process) wantFile(file, want string) {
	p.Helper()
	if got := p.read(file); got != want {
		p.Errorf("%s holds %q, want %q", filepath.Base(file), got, want)
	}
}

// poke and peek return the arguments of kin-call for an access to the bus.
func poke(addr, value string) string {
	return `{"path": "b/bus", "method": "write", "text": "addr=` + addr + `,value=` + value + `"}`
}

func peek(addr string) string {
	return `{"path": "b/bus", "method": "read", "text": "addr=` + addr + `"}`
}

func TestHotPlug(t *testing.T) {
	dir := t.TempDir()
	second := filepath.Join(dir, "second")
	p := newProcess(t, filepath.Join(dir, "console"), "--object", "chardev-file,id=second,path="+second)
	p.awaitHalt()
	p.wantFile(p.console, output)

	p.refused("kin-call", poke("0x20000000", "33"), "no device at 0x20000000")
	p.refused("device_add", `{"driver": "uart", "id": "u1", "base": 268435460}`, "in use by /objects/b/uart")
	p.refused("device_add", `{"driver": "uart", "id": "u1", "base": 4294967295}`, "past the last address")
	p.must("device_add", `{"driver": "uart", "id": "u1", "chardev": "second"}`)
	p.must("kin-call", poke("0x20000000", "33"))
	p.want("u1", "sent", "1")
	p.refused("object-del", `{"id": "b"}`, "/machine/peripheral/u1")

	// A reset reaches the new device, and the first UART follows its link.
	p.must("qom-set", `{"path": "b", "property": "chardev", "value": "second"}`)
	p.must("kin-call", `{"path": "b", "method": "reset"}`)
	p.awaitHalt()
	p.wantFile(second, "!"+output)
	p.want("u1", "sent", "0")

	p.must("device_add", `{"driver": "banner", "id": "banner", "provider": "u1"}`)
	p.command("del", "u1")
	p.wantFile(second, "!"+output+"[up]\n[down]\n")
	p.refused("kin-call", poke("0x20000000", "33"), "no device at 0x20000000")
	p.must("object-del", `{"id": "b"}`)
}

// TestSaveAndLoad moves a board in mid-program to another process, with what has been plugged in.
func TestSaveAndLoad(t *testing.T) {
	t.Run("the tree", func(t *testing.T) { saveAndLoad(t) })
	t.Run("the board", func(t *testing.T) { saveAndLoad(t, "/objects/b") })
}

func saveAndLoad(t *testing.T, path ...string) {
	dir := t.TempDir()
	console, file := filepath.Join(dir, "console"), filepath.Join(dir, "board.state")
	first := newProcess(t, console)
	for _, device := range []string{`"uart", "id": "gap"`, `"expander", "id": "x"`, `"card", "id": "gone"`, `"card", "id": "c"`} {
		first.must("device_add", `{"driver": `+device+`}`)
	}
	first.must("device_add", `{"driver": "uart", "id": "mute"}`)
	first.must("device_add", `{"driver": "banner", "id": "banner", "provider": "mute"}`)
	var before string
	for !strings.Contains(before, "2! = ") || strings.Contains(before, "5! = ") { // a busy machine may miss the moment
		first.awaitHalt()
		if err := os.Truncate(console, 0); err != nil {
			t.Fatal(err)
		}
		first.must("system_reset", `{}`)
		first.await("output", func() bool { return strings.Contains(first.read(console), "2! = ") })
		first.must("stop", `{}`)
		before = first.read(console)
		if strings.Contains(before, "5! = ") {
			first.must("cont", `{}`)
		}
	}
	// These leave the expander and the card where a new process would not put them.
	first.must("device_del", `{"id": "gap"}`)
	first.must("device_del", `{"id": "gone"}`)
	first.must("kin-call", poke("0x20001000", "1"))
	first.must("kin-call", poke("0x20001008", "77"))
	first.must("device_del", `{"id": "c"}`) // which the guest has yet to answer
	first.command(append([]string{"state", "save", file}, path...)...)
	first.want("cpu", "status", "running")
	first.wantFile(console, before)

	second := newProcess(t, console)
	second.awaitHalt()
	if err := os.Truncate(console, 0); err != nil {
		t.Fatal(err)
	}
	second.must("device_add", `{"driver": "uart", "id": "stray", "base": 536875008}`) // where the expander belongs
	second.command("state", "load", file)
	second.awaitHalt()
	second.wantFile(console, strings.TrimPrefix(output, before))
	second.want("b/uart", "sent", "56")
	second.want("mute/banner", "provider", "/machine/peripheral/mute")
	if word, wanted := second.must("kin-call", peek("0x20001008")), second.must("kin-call", peek("0x20001000")); word != "77" || wanted != "2" {
		t.Errorf("the card holds %s, and the slot that is wanted is %s", word, wanted)
	}
}
