// This program compiles a module file into a cache: precompile CACHE FILE.
package main

import (
	"context"
	"os"

	"github.com/kin/kin/config"
	"github.com/kin/kin/wasm"
)

func main() {
	// The load may fail after compiling, as the host's classes are not here.
	_, _ = wasm.NewLoader(wasm.Options{CacheDir: os.Args[1]}).Load(context.Background(), config.Module{File: os.Args[2]})
}
