package wasm_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
	"github.com/kin/kin/examples/gateway/filter"
	"github.com/kin/kin/internal/wasmtest"
	"github.com/kin/kin/wasm"
)

// The host links in the abstract class "filter", and loads its subclass "shout".
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "shout.wasm")
	// GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared
	if err := wasmtest.BuildTo(file, "../examples/gateway/shout/wasm"); err != nil {
		log.Fatal(err)
	}

	loader := wasm.NewLoader(wasm.Options{NoCache: true})
	module, err := loader.Load(ctx, config.Module{File: file, Memory: 64 << 20})
	if err != nil {
		log.Fatal(err)
	}
	o, err := kin.NewByName("shout")
	if err != nil {
		log.Fatal(err)
	}
	f, _ := kin.As[*filter.Filter](o)
	response, err := filter.OnResponse.Send(ctx, f, filter.Response{Body: []byte("hello")})
	fmt.Println(string(response.Body), err)

	fmt.Println(module.Unload())
	o.Release()
	fmt.Println(module.Unload())
	// Output:
	// HELLO <nil>
	// module shout 1.0.0 is in use: instances of shout in no tree (1)
	// <nil>
}
