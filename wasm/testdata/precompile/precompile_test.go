// Package precompile compiles a module file into a cache. It is a test since the engine
// files machine code under its own version, which in any test it takes to be "dev".
package precompile

import (
	"flag"
	"testing"

	"github.com/kin/kin/config"
	"github.com/kin/kin/wasm"
)

var cache, file = flag.String("cache", "", "the directory to fill"), flag.String("file", "", "the module")

func TestPrecompile(t *testing.T) {
	// The load may fail after compiling, as the host's classes are not here.
	_, err := wasm.NewLoader(wasm.Options{CacheDir: *cache}).Load(t.Context(), config.Module{File: *file})
	t.Log(err)
}
