package wasm_test

import (
	"bytes"
	"log/slog"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
	"github.com/kin/kin/internal/boundary/contract"
	"github.com/kin/kin/internal/wasmtest"
	"github.com/kin/kin/wasm"
)

func TestMain(m *testing.M) { wasmtest.Main(m) }

var precompiled sync.Map // by file

// moduleFile builds a sandboxed module. The race detector makes compiling it twenty
// times slower, so a program without that fills the cache.
func moduleFile(t testing.TB, args ...string) string {
	file := wasmtest.Build(t, args...)
	if _, done := precompiled.LoadOrStore(file, true); !done && wasmtest.Raced() {
		cmd := exec.Command("go", "test", "-vet=off", "./testdata/precompile", "-args", "-cache", wasmtest.CacheDir(t), "-file", file)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
	}
	return file
}

func partsFile(t testing.TB) string {
	return moduleFile(t, "../internal/boundary/contract/parts/module")
}

func partsProgram(t testing.TB) string {
	return wasmtest.BuildProgram(t, "../internal/boundary/contract/parts/module")
}

// A testLoader keeps its log, and must be able to unload everything in the end.
type testLoader struct {
	*wasm.Loader
	mu  sync.Mutex
	log bytes.Buffer
}

func (l *testLoader) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.log.Write(p)
}

func (l *testLoader) logged() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.log.String()
}

func newLoader(t testing.TB, opts wasm.Options) *testLoader {
	l := new(testLoader)
	opts.CacheDir, opts.Logger = wasmtest.CacheDir(t), slog.New(slog.NewTextHandler(l, nil))
	l.Loader = wasm.NewLoader(opts)
	t.Cleanup(func() {
		if err := l.Close(); err != nil {
			t.Error(err)
		}
	})
	return l
}

func loadParts(t *testing.T, spec config.Module) (*testLoader, *kin.Module) {
	t.Helper()
	l := newLoader(t, wasm.Options{})
	if spec.Exec == "" {
		spec.File = partsFile(t)
	}
	m, err := l.Load(t.Context(), spec)
	if err != nil {
		t.Fatal(err)
	}
	return l, m
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v; want an error with %q", err, part)
		}
	}
}

func TestContractSandboxed(t *testing.T) {
	loadParts(t, config.Module{})
	contract.Run(t, contract.Sandboxed)
}
