package cli

import (
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kin/kin/internal/wasmtest"
)

func init() {
	// "buildmodule FILE VERSION" builds testdata/tally.
	scriptCommands["buildmodule"] = func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Check(wasmtest.BuildTo(ts.MkAbs(args[0]), "-ldflags=-X main.version="+args[1], "./testdata/tally"))
	}
}
