// Package qmp_test sets kin's QMP against QEMU and against another client.
package qmp_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/kin/kin/internal/hosttest"
	"github.com/kin/kin/qmp"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestClientReadsAllOfQ35(t *testing.T) {
	ctx, c := t.Context(), hosttest.Dial(t, hosttest.QEMU(t, "q35"))
	objects, values := 0, 0
	for paths := []string{""}; len(paths) > 0; paths = paths[1:] {
		objects++
		var gets []func() error
		for _, p := range must(qmp.QOMList.Call(ctx, c, qmp.PathArgs{Path: paths[0] + "/"})) {
			if strings.HasPrefix(p.Type, "child<") {
				paths = append(paths, paths[0]+"/"+p.Name)
			}
			get := qmp.QOMGet.Start(c, qmp.PropertyArgs{Path: paths[0] + "/", Property: p.Name})
			gets = append(gets, func() error { _, err := get.Wait(ctx); return err })
		}
		for _, wait := range gets {
			if err := wait(); err == nil {
				values++
			} else if !errors.Is(err, qmp.GenericError) {
				t.Fatal(err)
			}
		}
	}
	if objects < 100 || values < 1000 || c.Version().QEMU.Major < 7 {
		t.Errorf("%d objects and %d values from %+v", objects, values, c.Version())
	}
	schema := must(qmp.QuerySchema.Call(ctx, c, qmp.Empty{}))
	if !slices.ContainsFunc(schema, func(e qmp.SchemaInfo) bool { return e.Name == "DEVICE_DELETED" && e.MetaType == "event" }) {
		t.Error("no DEVICE_DELETED in the schema")
	}
	if _, err := qmp.ListClasses.Call(ctx, c, qmp.Empty{}); !errors.Is(err, qmp.CommandNotFound) {
		t.Error(err)
	}
}

func TestClientHotPlugsInQEMU(t *testing.T) {
	ctx, c := t.Context(), hosttest.Dial(t, hosttest.QEMU(t, "q35", "-device", "qemu-xhci"))
	events := c.Subscribe(qmp.DeviceDeleted.Name())
	must(qmp.DeviceAdd.Call(ctx, c, qmp.DeviceAddArgs{Driver: "usb-mouse", ID: new("m")}))
	must(qmp.DeviceDel.Call(ctx, c, qmp.IDArgs{ID: "m"}))
	if got, _ := qmp.DeviceDeleted.Decode(must(events.Next(ctx))); got != (qmp.DeviceDeletedData{Device: "m", Path: "/machine/peripheral/m"}) {
		t.Errorf("got %+v", got)
	}
}

func TestClientSpeaksPlainTCP(t *testing.T) {
	ctx := t.Context()
	c := hosttest.Dial(t, hosttest.QEMU(t, "none", "-qmp-pretty", "tcp:127.0.0.1:0,server=on,wait=off"))
	type chardev struct{ Filename string }
	for _, d := range must(qmp.NewCommand[qmp.Empty, []chardev]("query-chardev").Call(ctx, c, qmp.Empty{})) {
		if _, rest, ok := strings.Cut(d.Filename, "tcp:"); ok {
			address, _, _ := strings.Cut(rest, ",")
			tcp := must(qmp.Dial(ctx, "tcp:"+address, nil))
			defer tcp.Close()
			if got := must(qmp.QOMGet.Call(ctx, tcp, qmp.PropertyArgs{Path: "/machine", Property: "type"})); got.Text != "none-machine" {
				t.Errorf("got %+v", got)
			}
			return
		}
	}
	t.Fatal("QEMU has no TCP monitor")
}
