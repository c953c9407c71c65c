package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"

	"github.com/kin/kin/internal/boundary/wire"
	"github.com/kin/kin/wasm/internal/gate"
	"github.com/kin/kin/wasm/internal/meter"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
)

const (
	pageSize = 64 << 10
	maxPages = 1<<15 - 1 // so that every address fits an int everywhere

	i32 = api.ValueTypeI32
	i64 = api.ValueTypeI64
)

type types = []api.ValueType

// Start compiles a binary and runs its initialisation. The caller must Close
// the instance.
func Start(ctx context.Context, binary []byte, cfg Config) (*Instance, error) {
	if cfg.Memory < pageSize || cfg.Memory > 2<<30 {
		return nil, fmt.Errorf("a memory limit of %d bytes is not between 64 KiB and 2 GiB", cfg.Memory)
	}
	metered, err := meter.Rewrite(binary)
	if err != nil {
		return nil, err
	}
	in := &Instance{cfg: cfg, gate: gate.New(cfg.Name, cfg.Timeout), stopped: make(chan struct{})}
	compiled, err := in.compileCached(ctx, metered)
	if err != nil {
		return nil, err
	}
	if err := in.instantiate(ctx, compiled); err != nil {
		in.Close()
		return nil, err
	}
	return in, nil
}

func (in *Instance) compileCached(ctx context.Context, metered []byte) (wazero.CompiledModule, error) {
	if in.cfg.CacheDir == "" {
		return in.compile(ctx, metered, "")
	}
	entry, cacheErr := cacheEntry(in.cfg.CacheDir, in.cfg.SHA256)
	if cacheErr == nil {
		// The engine fails on a damaged entry, so the second try has none.
		for range 2 {
			var compiled wazero.CompiledModule
			if compiled, cacheErr = in.compile(ctx, metered, entry); cacheErr == nil || ctx.Err() != nil {
				return compiled, cacheErr
			}
			os.RemoveAll(entry)
		}
	}
	compiled, err := in.compile(ctx, metered, "")
	if err == nil {
		in.cfg.Log.Warn("compiled without the cache", "error", cacheErr)
	}
	return compiled, err
}

// compile gives the instance a runtime of its own, so that closing it frees everything.
func (in *Instance) compile(ctx context.Context, metered []byte, cacheDir string) (_ wazero.CompiledModule, err error) {
	config := wazero.NewRuntimeConfig().WithMemoryLimitPages(uint32(min(in.cfg.Memory/pageSize, maxPages)))
	if cacheDir != "" {
		cache, err := wazero.NewCompilationCacheWithDir(cacheDir)
		if err != nil {
			return nil, err
		}
		in.closers = append(in.closers, cache)
		config = config.WithCompilationCache(cache)
	}
	in.runtime = wazero.NewRuntimeWithConfig(ctx, config)
	in.closers = append(in.closers, in.runtime)
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("%v", p)
		}
		if err != nil {
			in.free()
			err = fmt.Errorf("cannot compile: %w", err)
		}
	}()
	compiled, err := in.runtime.CompileModule(experimental.WithCompilationWorkers(ctx, runtime.GOMAXPROCS(0)), metered)
	if err != nil {
		return nil, err
	}
	in.closers = append(in.closers, compiled)
	return compiled, nil
}

func (in *Instance) instantiate(ctx context.Context, compiled wazero.CompiledModule) error {
	if err := checkExports(compiled); err != nil {
		return err
	}
	if err := in.provideWASI(ctx); err != nil {
		return err
	}
	imports := in.runtime.NewHostModuleBuilder(meter.ImportModule)
	provide := func(name string, f func([]uint64), params, results types) {
		imports.NewFunctionBuilder().
			WithGoFunction(api.GoFunc(func(_ context.Context, stack []uint64) { f(stack) }), params, results).Export(name)
	}
	provide(meter.ImportName, in.refuel, nil, types{i64})
	provide("call", in.hostCall, types{i32, i32, i32}, types{i32})
	provide("reply", in.hostReply, types{i32}, nil)
	provide("done", in.hostDone, types{i32}, types{i32})
	if _, err := imports.Instantiate(ctx); err != nil {
		return err
	}

	// No files, sockets, arguments or environment; the engine's own clock and
	// random numbers are fakes.
	config := wazero.NewModuleConfig().WithName("").WithStartFunctions().
		WithStdout(device{in}).WithStderr(device{in}).WithRandSource(device{in}).
		WithSysWalltime().WithSysNanotime().WithNanosleep(in.sleep)
	t := in.TryBegin().(*Turn)
	defer t.End()
	t.begin()
	var err error
	withMemory := experimental.WithMemoryAllocator(background, experimental.MemoryAllocatorFunc(newLinearMemory))
	if in.module, err = in.runtime.InstantiateModule(withMemory, compiled, config); err != nil {
		return fmt.Errorf("cannot instantiate: %w", err)
	}
	in.memory = in.module.ExportedMemory("memory")
	in.stack = in.module.ExportedGlobal(meter.StackExport).(api.MutableGlobal)
	in.allowance = in.module.ExportedGlobal(meter.AllowanceExport).(api.MutableGlobal)
	if initialize := in.module.ExportedFunction("_initialize"); initialize != nil {
		if _, err := initialize.Call(background); err != nil {
			return in.crashed(err)
		}
	}
	version, err := in.module.ExportedFunction("kin_version").Call(background)
	if err != nil {
		return in.crashed(err)
	}
	in.version = int(version[0])
	return wire.CheckVersion(uint32(version[0]))
}

func checkExports(compiled wazero.CompiledModule) error {
	functions := compiled.ExportedFunctions()
	if functions["_start"] != nil && functions["_initialize"] == nil {
		return errors.New("a command, not a module: build it with -buildmode=c-shared")
	}
	for _, want := range []struct {
		name            string
		params, results types
	}{
		{"kin_version", nil, types{i32}},
		{"kin_buffer", types{i32, i32}, types{i32}},
		{"kin_call", types{i32, i32}, types{i64}},
	} {
		f := functions[want.name]
		if f == nil {
			return fmt.Errorf("not a kin module: it does not export %s (a Go module calls guest.Export)", want.name)
		}
		if !slices.Equal(f.ParamTypes(), want.params) || !slices.Equal(f.ResultTypes(), want.results) {
			return fmt.Errorf("not a kin module: its export %s has the wrong type", want.name)
		}
	}
	if compiled.ExportedMemories()["memory"] == nil {
		return errors.New("not a kin module: it does not export its memory")
	}
	return nil
}
