package wasm_test

import (
	"context"
	"testing"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
	"github.com/kin/kin/internal/boundary/contract/base"
	"github.com/kin/kin/wasm"
)

// BenchmarkModule times the ways across the boundary. The comparison with
// other plugin systems is in bench/plugins.
func BenchmarkModule(b *testing.B) {
	must := func(_ any, err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	ctx := context.Background()
	must(newLoader(b, wasm.Options{}).Load(ctx, config.Module{File: partsFile(b)}))
	add := func(root *kin.Object) *base.Tool {
		o, err := kin.NewByName("drill")
		must(nil, err)
		must(nil, kin.Set(o, "bit", "steel"))
		must(nil, kin.Add(ctx, root, "tool[*]", o))
		tool, _ := kin.As[*base.Tool](o)
		return tool
	}
	root := kin.NewRoot()
	defer kin.Close(ctx, root)
	tool, gain := add(root), int64(0)
	record := base.Record{Data: make([]byte, 64), Header: map[string][]string{"Content-Type": {"text/plain"}}}
	large := base.Record{Data: make([]byte, 1<<20)}
	for _, op := range []struct {
		name string
		run  func()
	}{
		{"struct", func() { must(base.Echo.Send(ctx, tool, record)) }},
		{"1MiB", func() { must(base.Echo.Send(ctx, tool, large)) }},
		{"super", func() { must(base.Greet.Send(ctx, tool, "you")) }},
		{"host-sets-var", func() { gain ^= 1; must(nil, tool.Gain.Set(gain)) }},
		{"guest-sets-var", func() { must(base.Run.Send(ctx, tool, base.Command{Do: "drill"})) }},
		{"add-remove", func() { must(nil, kin.Remove(ctx, add(root))) }},
	} {
		b.Run(op.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				op.run()
			}
		})
	}
}
