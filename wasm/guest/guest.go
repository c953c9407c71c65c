// Package guest makes a module of packages that define classes.
//
// The packages need no change: the same source can be linked into a host, loaded
// into its WebAssembly sandbox, or run beside it as a process. The module's main
// package imports them and names them:
//
//	package main
//
//	import (
//		"github.com/kin/kin/wasm/guest"
//
//		_ "example.com/shout"
//	)
//
//	func init() {
//		guest.Export(guest.Module{ID: "shout", Version: "1.0.0", Packages: []string{"example.com/shout"}})
//	}
//
//	func main() { guest.Main() }
//
// These build it as a process module and as a sandboxed one:
//
//	go build -o shout
//	GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -o shout.wasm
//
// Every other class in the binary, such as the parents of the exported ones,
// stands for the host's class of the same name. docs/modules.md says what a
// module can and cannot do.
package guest

import (
	"context"
	"fmt"
	"os"
)

// A Module describes the module that this program is.
type Module struct {
	ID      string
	Version string // dotted numbers, with an optional v before and -suffix after

	// Packages are the import paths of the packages whose classes the module
	// supplies. Those of package main are always among them.
	Packages []string
	// Requires gives the least version, or "", of each module that it needs.
	Requires map[string]string
	// AutoUnload lets the host unload the module while nothing uses it.
	AutoUnload bool

	// Start runs before the classes are registered, and may refuse the load.
	// Stop runs when the module is unloaded. Either may be nil. A module that
	// has crashed runs Start again. One that is only checked or planned runs neither.
	Start func(context.Context) error
	Stop  func()
}

var module *Module

// Export declares the module. Call it once, from an init function of package
// main, since the main function of a sandboxed module never runs.
func Export(m Module) {
	if module != nil {
		panic("guest: Export called twice")
	}
	module = &m
}

// Main serves the host that started this program as a process module, and exits
// when that has unloaded it or has gone. It does not return. In a program that no
// host started it says so, and exits with status 2.
func Main() {
	if err := serveProcess(); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", os.Args[0], err)
		os.Exit(2)
	}
	os.Exit(0)
}
