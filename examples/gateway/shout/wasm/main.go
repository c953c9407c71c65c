// This program is package shout as a module:
//
//	GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -o shout.wasm ./examples/gateway/shout/wasm
package main

import (
	"github.com/kin/kin/wasm/guest"

	_ "github.com/kin/kin/examples/gateway/shout"
)

func init() {
	guest.Export(guest.Module{
		ID:       "shout",
		Version:  "1.0.0",
		Packages: []string{"github.com/kin/kin/examples/gateway/shout"},
	})
}

func main() { guest.Main() }
