// This program is package forward as a process module:
//
//	go build -o forward ./examples/agent/forward/module
package main

import (
	"github.com/kin/kin/wasm/guest"

	_ "github.com/kin/kin/examples/agent/forward"
)

var version = "1.0.0"

func init() {
	guest.Export(guest.Module{
		ID:       "forward",
		Version:  version,
		Packages: []string{"github.com/kin/kin/examples/agent/forward"},
	})
}

func main() { guest.Main() }
