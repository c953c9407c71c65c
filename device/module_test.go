//go:build unix

package device_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
	"github.com/kin/kin/device"
	"github.com/kin/kin/internal/wasmtest"
	"github.com/kin/kin/kintest"
	"github.com/kin/kin/wasm"
)

func TestMain(m *testing.M) { wasmtest.Main(m) }

func TestClassesFromAModule(t *testing.T) {
	loader := wasm.NewLoader(wasm.Options{})
	t.Cleanup(func() { loader.Close() })
	r := newRig(t)
	_, err := loader.Load(t.Context(), config.Module{Exec: wasmtest.BuildProgram(t, "./testdata/module"), Timeout: time.Minute})
	r.must(err)
	plug := func(name string) error {
		d, err := kin.NewByName("dongle")
		r.must(err)
		return device.Plug(t.Context(), r.root, name, d)
	}
	r.refused(plug("d"), kin.ErrRequired, "goes on a dock")
	dock := kintest.AddClass(r.tree, "dock", "dock", nil)
	if err := plug("unwelcome"); !strings.Contains(fmt.Sprint(err), "not that one") {
		t.Errorf("got %v", err)
	}
	r.must(plug("d"))
	r.must(device.Reset(t.Context(), dock))
	if plugs, err := kin.Get[int](dock, "plugs"); plugs != 1 {
		t.Errorf("the bus took it %d times: %v", plugs, err)
	}
	if resets, err := kin.Get[int](kin.ChildOf(r.root, "d"), "resets"); resets != 2 {
		t.Errorf("it was reset %d times: %v", resets, err)
	}
}
