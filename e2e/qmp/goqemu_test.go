package qmp_test

import (
	"strings"
	"testing"
	"time"

	goqemu "github.com/digitalocean/go-qemu/qmp"
	"github.com/digitalocean/go-qemu/qmp/raw"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/hosttest"
	"github.com/kin/kin/qmp"
)

func monitor(t *testing.T, socket string) *goqemu.SocketMonitor {
	m := must(goqemu.NewSocketMonitor("unix", socket, time.Minute))
	if err := m.Connect(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { m.Disconnect() })
	return m
}

func TestGoQEMUDrivesTheTwin(t *testing.T) {
	m := monitor(t, hosttest.Kin(t, hosttest.Build(t, "internal/twin"), "--object", "iothread,id=io,poll-grow=2"))
	typed := raw.NewMonitor(m)
	must(m.Run([]byte(`{"execute":"object-add","arguments":{"qom-type":"authz-simple","id":"a","identity":"é"},"id":"1"}`)))
	if err := typed.QomSet("/objects/io", "poll-grow", 3); err != nil {
		t.Error(err)
	}
	if grow, who := must(typed.QomGet("io", "poll-grow")), must(typed.QomGet("a", "identity")); grow != 3.0 || who != "é" {
		t.Errorf("got %v and %v", grow, who)
	}
	if list := must(typed.QomList("/objects")); len(list) != 3 || list[2].Name != "a" || list[2].Type != "child<authz-simple>" {
		t.Errorf("got %+v", list)
	}
	if types := must(typed.QomListTypes(new("authz"), nil)); len(types) != 2 {
		t.Errorf("got %+v", types)
	}
	if err := typed.ObjectDel("a"); err != nil {
		t.Error(err)
	}
	if err := typed.ObjectDel("a"); err == nil {
		t.Error("deleted twice")
	}
	// go-qemu reads lines of up to 64 KiB, which QEMU's own schema exceeds.
	if schema := must(m.Run([]byte(`{"execute":"query-qmp-schema"}`))); !strings.Contains(string(schema), "qom-list-get") {
		t.Errorf("got %s", schema)
	}
}

type mouse struct{ kin.Device }

func init() { kin.Define("mouse", (*kin.Def[mouse]).UserCreatable) }

func TestGoQEMUReceivesEvents(t *testing.T) {
	root := kin.NewRoot()
	defer kin.Close(t.Context(), root)
	l := must(qmp.Listen("unix:"+t.TempDir()+"/s", nil))
	go qmp.NewServer(root).Serve(t.Context(), l)
	m := monitor(t, l.Addr().String())
	events, first := must(m.Events(t.Context())), make(chan goqemu.Event, 1)
	go func() { first <- <-events }() // go-qemu reads no reply while an event is unclaimed
	must(m.Run([]byte(`{"execute":"device_add","arguments":{"driver":"mouse","id":"m"}}`)))
	must(m.Run([]byte(`{"execute":"device_del","arguments":{"id":"m"}}`)))
	if e := <-first; e.Event != "DEVICE_DELETED" || e.Data["device"] != "m" || e.Timestamp.Seconds == 0 {
		t.Errorf("got %+v", e)
	}
}
