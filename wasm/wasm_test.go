package wasm_test

import (
	"bytes"
	"log/slog"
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

func partsFile(t testing.TB) string {
	return wasmtest.Build(t, "../internal/boundary/contract/parts/module")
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
