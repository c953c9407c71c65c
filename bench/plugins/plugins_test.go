// Package plugins compares kin's modules with other plugin systems for Go.
// Each plugin echoes a string.
package plugins

import (
	"context"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"github.com/knqyf263/go-plugin/examples/helloworld/greeting"
	"github.com/kin/kin"
	"github.com/kin/kin/bench/plugins/echo"
	"github.com/kin/kin/bench/plugins/hashicorp"
	"github.com/kin/kin/config"
	"github.com/kin/kin/internal/wasmtest"
	"github.com/kin/kin/wasm"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"
)

func TestMain(m *testing.M) { wasmtest.Main(m) }

type echoFunc = func(context.Context, string) (string, error)

// A loadFunc loads a plugin that is already built.
type loadFunc func(cacheDir string) (echo echoFunc, unload func())

var peers = []struct {
	name  string
	build func(testing.TB) loadFunc
}{
	{"kin", buildKin},
	{"knqyf263", buildKnqyf},
	{"hashicorp-netrpc", buildHashicorp(plugin.ProtocolNetRPC)},
	{"hashicorp-grpc", buildHashicorp(plugin.ProtocolGRPC)},
}

var payload = strings.Repeat("x", 64)

func must(t testing.TB, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

// check calls with a context that can be cancelled, as a server's would be.
func check(t testing.TB, ctx context.Context, echo echoFunc) {
	if got, err := echo(ctx, payload); err != nil || got != payload {
		t.Errorf("got %q, %v", got, err)
	}
}

func buildKin(t testing.TB) loadFunc {
	file := wasmtest.Build(t, "./echo/wasm")
	return func(cacheDir string) (echoFunc, func()) {
		module, err := wasm.NewLoader(wasm.Options{CacheDir: cacheDir}).Load(context.Background(), config.Module{File: file})
		must(t, err)
		o, err := kin.NewByName("parrot")
		must(t, err)
		must(t, kin.Realize(context.Background(), o))
		parrot, _ := kin.As[*echo.Echoer](o)
		return func(ctx context.Context, in string) (string, error) { return echo.Echo.Send(ctx, parrot, in) },
			func() { o.Release(); must(t, module.Unload()) }
	}
}

func buildKnqyf(t testing.TB) loadFunc {
	file, ctx := wasmtest.Build(t, "./knqyf"), context.Background()
	return func(cacheDir string) (echoFunc, func()) {
		cache, err := wazero.NewCompilationCacheWithDir(cacheDir)
		must(t, err)
		loader, err := greeting.NewGreeterPlugin(ctx, greeting.WazeroRuntime(func(ctx context.Context) (wazero.Runtime, error) {
			r := wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfig().WithCompilationCache(cache))
			_, err := wasi_snapshot_preview1.Instantiate(ctx, r)
			return r, err
		}))
		must(t, err)
		greeter, err := loader.Load(ctx, file)
		must(t, err)
		var mu sync.Mutex // a plugin is not safe for concurrent use
		return func(ctx context.Context, in string) (string, error) {
			mu.Lock()
			defer mu.Unlock()
			reply, err := greeter.Greet(ctx, &greeting.GreetRequest{Name: in})
			return reply.GetMessage(), err
		}, func() { greeter.Close(ctx); cache.Close(ctx) }
	}
}

func buildHashicorp(protocol plugin.Protocol) func(testing.TB) loadFunc {
	return func(t testing.TB) loadFunc {
		program := filepath.Join(wasmtest.Dir(t), "server.exe")
		if out, err := exec.Command("go", "build", "-o", program, "./hashicorp/server").CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return func(string) (echoFunc, func()) {
			client := plugin.NewClient(&plugin.ClientConfig{
				HandshakeConfig: hashicorp.Handshake, Plugins: hashicorp.Plugins[protocol], AllowedProtocols: []plugin.Protocol{protocol},
				Cmd: exec.Command(program, string(protocol)), Logger: hclog.NewNullLogger(),
			})
			conn, err := client.Client()
			must(t, err)
			echo, err := conn.Dispense("echo")
			must(t, err)
			return echo.(echoFunc), client.Kill
		}
	}
}

func TestPeersEcho(t *testing.T) {
	for _, p := range peers {
		t.Run(p.name, func(t *testing.T) {
			echo, unload := p.build(t)(wasmtest.CacheDir(t))
			defer unload()
			check(t, t.Context(), echo)
		})
	}
}

func forEachPeer(b *testing.B, run func(*testing.B, loadFunc)) {
	for _, p := range peers {
		b.Run(p.name, func(b *testing.B) { run(b, p.build(b)) })
	}
}

// BenchmarkCall sends 64 bytes each way.
func BenchmarkCall(b *testing.B) {
	forEachPeer(b, func(b *testing.B, load loadFunc) {
		echo, unload := load(wasmtest.CacheDir(b))
		defer unload()
		ctx := b.Context()
		b.ReportAllocs()
		for b.Loop() {
			check(b, ctx, echo)
		}
	})
}

// BenchmarkTwoCallers is BenchmarkCall from two goroutines, in time per call.
func BenchmarkTwoCallers(b *testing.B) {
	forEachPeer(b, func(b *testing.B, load loadFunc) {
		echo, unload := load(wasmtest.CacheDir(b))
		defer unload()
		var wg sync.WaitGroup
		ctx := b.Context()
		b.ResetTimer()
		for caller := range 2 {
			wg.Go(func() {
				for range (b.N + caller) / 2 {
					check(b, ctx, echo)
				}
			})
		}
		wg.Wait()
		b.StopTimer()
	})
}

// BenchmarkLoadCached times a load and the first call.
func BenchmarkLoadCached(b *testing.B) {
	forEachPeer(b, func(b *testing.B, load loadFunc) {
		_, unload := load(wasmtest.CacheDir(b))
		unload()
		timeLoads(b, load, func() string { return wasmtest.CacheDir(b) })
	})
}

// BenchmarkLoadCold is BenchmarkLoadCached with an empty compile cache.
func BenchmarkLoadCold(b *testing.B) {
	forEachPeer(b, func(b *testing.B, load loadFunc) {
		timeLoads(b, load, func() string { return filepath.Join(b.TempDir(), "cache") })
	})
}

func timeLoads(b *testing.B, load loadFunc, cacheDir func() string) {
	for b.Loop() {
		echo, unload := load(cacheDir())
		check(b, b.Context(), echo)
		b.StopTimer()
		unload()
		b.StartTimer()
	}
}
