package limits

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/kin/kin/internal/wasmtest"
)

func TestModules(t *testing.T) {
	built := filepath.Join(t.TempDir(), "glutton.wasm")
	must(t, wasmtest.BuildTo(built, "./testdata/module"))
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	h := start(t)
	must(t, os.Rename(built, "glutton.wasm"))
	call := func(want, method, n string) {
		t.Helper()
		h.qmp(want, "kin-call", `"path":"g","method":"`, method, `","input":`, n)
	}
	h.qmp(accepted, "kin-module-load", `"file":"glutton.wasm","timeout":"2m"`)
	h.qmp(accepted, "object-add", `"qom-type":"glutton","id":"g"`)
	call(accepted, "return-items", "1000000")
	call("1048576", "return-items", "5000000")
	call(accepted, "return-mebibytes", "31")
	call("32 MiB", "return-mebibytes", "40")

	h.qmp(accepted, "kin-module-upgrade", `"file":"glutton.wasm","timeout":"3m"`)
	call(accepted, "keep-mebibytes", "220")
	call("memory", "keep-mebibytes", "1000000")

	h.qmp(accepted, "kin-module-upgrade", `"file":"glutton.wasm","timeout":"10s"`)
	call(accepted, "spin", "1000000")
	call("10s", "spin", "1000000000000000000")

	h.qmp("GiB", "kin-module-upgrade", `"file":"glutton.wasm","memory":1099511627776`)
}
