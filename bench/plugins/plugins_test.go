// Package plugins compares kin's modules with other plugin systems for Go.
// Each plugin echoes a metric, a string of 64 bytes, and 1 MiB of bytes.
package plugins

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"github.com/knqyf263/go-plugin/types/known/timestamppb"
	"github.com/kin/kin"
	"github.com/kin/kin/bench/internal/must"
	"github.com/kin/kin/bench/plugins/echo"
	"github.com/kin/kin/bench/plugins/hashicorp"
	"github.com/kin/kin/bench/plugins/knqyf/echopb"
	"github.com/kin/kin/bench/plugins/payload"
	"github.com/kin/kin/config"
	"github.com/kin/kin/internal/wasmtest"
	"github.com/kin/kin/wasm"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"
)

func TestMain(m *testing.M) { wasmtest.Main(m) }

// A loadFunc loads a plugin that is already built.
type loadFunc func(cacheDir string) (p payload.Plugin, unload func())

var peers = []struct {
	name  string
	build func(testing.TB) loadFunc
}{
	{"kin-process", func(t testing.TB) loadFunc {
		return loadKin(t, config.Module{Exec: wasmtest.BuildProgram(t, "./echo/module")})
	}},
	{"hashicorp-netrpc", buildHashicorp(plugin.ProtocolNetRPC)},
	{"hashicorp-grpc", buildHashicorp(plugin.ProtocolGRPC)},
	{"kin-sandbox", func(t testing.TB) loadFunc {
		return loadKin(t, config.Module{File: wasmtest.Build(t, "./echo/module")})
	}},
	{"knqyf263", buildKnqyf},
}

var (
	text   = strings.Repeat("x", 64)
	data   = bytes.Repeat([]byte("0123456789abcdef"), 1<<16)
	metric = payload.Metric{
		Name: "cpu", Time: time.Date(2026, 5, 4, 3, 2, 1, 123456789, time.UTC),
		Tags:   map[string]string{"host": "web-12", "region": "north", "core": "3"},
		Fields: map[string]float64{"user": 12.5, "system": 3.25, "idle": 84.25},
	}
)

// Each payload makes one call, and checks as little as shows that it came back.
var payloads = []struct {
	name string
	call func(context.Context, payload.Plugin) (ok bool, err error)
}{
	{"metric", func(ctx context.Context, p payload.Plugin) (bool, error) {
		got, err := p.Measure(ctx, metric)
		return len(got.Fields) == len(metric.Fields), err
	}},
	{"64B", func(ctx context.Context, p payload.Plugin) (bool, error) {
		got, err := p.Text(ctx, text)
		return got == text, err
	}},
	{"1MiB", func(ctx context.Context, p payload.Plugin) (bool, error) {
		got, err := p.Data(ctx, data)
		return len(got) == len(data), err
	}},
}

func loadKin(t testing.TB, spec config.Module) loadFunc {
	return func(cacheDir string) (payload.Plugin, func()) {
		ctx := context.Background()
		module, err := wasm.NewLoader(wasm.Options{CacheDir: cacheDir}).Load(ctx, spec)
		must.Do(err)
		o, err := kin.NewByName("parrot")
		must.Do(err)
		must.Do(kin.Realize(ctx, o))
		parrot, _ := kin.As[*echo.Echoer](o)
		return payload.Plugin{Text: sending(echo.Text, parrot), Data: sending(echo.Data, parrot), Measure: sending(echo.Measure, parrot)},
			func() { must.Do(kin.Close(ctx, o)); must.Do(module.Unload()) }
	}
}

func sending[T any](m *kin.Method[echo.Echoer, T, T], to *echo.Echoer) func(context.Context, T) (T, error) {
	return func(ctx context.Context, in T) (T, error) { return m.Send(ctx, to, in) }
}

func buildKnqyf(t testing.TB) loadFunc {
	file, ctx := wasmtest.Build(t, "./knqyf"), context.Background()
	return func(cacheDir string) (payload.Plugin, func()) {
		cache, err := wazero.NewCompilationCacheWithDir(cacheDir)
		must.Do(err)
		loader, err := echopb.NewEchoPlugin(ctx, echopb.WazeroRuntime(func(ctx context.Context) (wazero.Runtime, error) {
			r := wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfig().WithCompilationCache(cache))
			_, err := wasi_snapshot_preview1.Instantiate(ctx, r)
			return r, err
		}))
		must.Do(err)
		p, err := loader.Load(ctx, file)
		must.Do(err)
		var mu sync.Mutex // a plugin is not safe for concurrent use
		return payload.Plugin{
			Text: func(ctx context.Context, in string) (string, error) {
				mu.Lock()
				defer mu.Unlock()
				out, err := p.Text(ctx, &echopb.String{Value: in})
				return out.GetValue(), err
			},
			Data: func(ctx context.Context, in []byte) ([]byte, error) {
				mu.Lock()
				defer mu.Unlock()
				out, err := p.Data(ctx, &echopb.Bytes{Value: in})
				return out.GetValue(), err
			},
			Measure: func(ctx context.Context, m payload.Metric) (payload.Metric, error) {
				mu.Lock()
				defer mu.Unlock()
				out, err := p.Measure(ctx, &echopb.Metric{Name: m.Name, Time: timestamppb.New(m.Time), Tags: m.Tags, Fields: m.Fields})
				return payload.Metric{Name: out.GetName(), Time: out.GetTime().AsTime(), Tags: out.GetTags(), Fields: out.GetFields()}, err
			},
		}, func() { p.Close(ctx); cache.Close(ctx) }
	}
}

func buildHashicorp(protocol plugin.Protocol) func(testing.TB) loadFunc {
	return func(t testing.TB) loadFunc {
		program := wasmtest.BuildProgram(t, "./hashicorp/server")
		return func(string) (payload.Plugin, func()) {
			client := plugin.NewClient(&plugin.ClientConfig{
				HandshakeConfig: hashicorp.Handshake, Plugins: hashicorp.Plugins[protocol], AllowedProtocols: []plugin.Protocol{protocol},
				Cmd: exec.Command(program, string(protocol)), Logger: hclog.NewNullLogger(),
			})
			conn, err := client.Client()
			must.Do(err)
			p, err := conn.Dispense("echo")
			must.Do(err)
			return p.(payload.Plugin), client.Kill
		}
	}
}

func TestPeersEcho(t *testing.T) {
	for _, peer := range peers {
		t.Run(peer.name, func(t *testing.T) {
			p, unload := peer.build(t)(wasmtest.CacheDir(t))
			defer unload()
			gotMetric, metricErr := p.Measure(t.Context(), metric)
			gotText, textErr := p.Text(t.Context(), text)
			gotData, dataErr := p.Data(t.Context(), data)
			must.Do(errors.Join(metricErr, textErr, dataErr))
			if !reflect.DeepEqual(gotMetric, metric) || gotText != text || !bytes.Equal(gotData, data) {
				t.Errorf("got %+v, %q and %d bytes", gotMetric, gotText, len(gotData))
			}
		})
	}
}

func forEachPeer(b *testing.B, run func(*testing.B, loadFunc)) {
	for _, peer := range peers {
		b.Run(peer.name, func(b *testing.B) { run(b, peer.build(b)) })
	}
}

// BenchmarkCall gives the time for each call, from one goroutine and from 64.
// Their context can be cancelled, as a server's can.
func BenchmarkCall(b *testing.B) {
	forEachPeer(b, func(b *testing.B, load loadFunc) {
		p, unload := load(wasmtest.CacheDir(b))
		defer unload()
		for _, kind := range payloads {
			for _, callers := range []int{1, 64} {
				b.Run(fmt.Sprintf("%s/%d", kind.name, callers), func(b *testing.B) {
					b.ReportAllocs()
					var wg sync.WaitGroup
					for caller := range callers {
						wg.Go(func() {
							ctx, cancel := context.WithCancel(b.Context())
							defer cancel()
							for range (b.N + caller) / callers {
								if ok, err := kind.call(ctx, p); !ok || err != nil {
									b.Errorf("the payload did not come back: %v", err)
									return
								}
							}
						})
					}
					wg.Wait()
				})
			}
		}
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
		p, unload := load(cacheDir())
		_, err := p.Measure(b.Context(), metric)
		must.Do(err)
		b.StopTimer()
		unload()
		b.StartTimer()
	}
}
