package wasm

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
	"github.com/kin/kin/internal/boundary/wire"
	"github.com/kin/kin/visit"
	"github.com/kin/kin/wasm/internal/sandbox"
)

// A module is one running version of a module file.
type module struct {
	loader    *Loader
	path, sum string
	memory    uint64
	timeout   time.Duration
	log       *slog.Logger
	instance  *sandbox.Instance
	manifest  wire.Manifest
	announced atomic.Bool

	// Fixed once the module is registered.
	kin      *kin.Module
	known    map[string]int     // the manifest's classes, by name
	exported map[*kin.Class]int // the classes made from it

	outbox outbox

	// Guarded by the instance's gate.
	objects    objectTable
	signatures map[string]*signature // of the methods that the guest has sent, by name
	spellings  map[*visit.Type]string
	lent       lentErrors
	spare      []*message
}

// start runs a binary as far as its manifest. The caller must close the instance.
func (l *Loader) start(ctx context.Context, f *file, spec config.Module) (*module, error) {
	m := &module{
		loader: l, path: f.path, sum: f.sum, log: l.logger().With("module", filepath.Base(f.path)),
		known: map[string]int{}, exported: map[*kin.Class]int{},
		signatures: map[string]*signature{}, spellings: map[*visit.Type]string{},
	}
	m.objects = objectTable{module: m, byObject: map[*kin.Object]*shadow{}, byHandle: []*shadow{nil}}
	if m.memory, m.timeout = limits(spec); m.timeout < 0 {
		return nil, fmt.Errorf("the timeout %v is negative", m.timeout)
	}
	var err error
	m.instance, err = sandbox.Start(ctx, f.binary, sandbox.Config{
		Name: filepath.Base(f.path), SHA256: f.sum, CacheDir: l.opts.CacheDir, Memory: m.memory, Timeout: m.timeout,
		Log: m.log, Serve: m.serve, Stopped: m.stopped,
	})
	if err != nil {
		return nil, err
	}
	if err = m.readManifest(ctx); err == nil && spec.ID != "" && spec.ID != m.manifest.ID {
		err = fmt.Errorf("it is module %.128q, not %.128q", m.manifest.ID, spec.ID)
	}
	if err != nil {
		m.instance.Close()
		return nil, err
	}
	l.remember(f.sum, m.index())
	return m, nil
}

func (m *module) readManifest(ctx context.Context) error {
	t, err := m.enter(ctx)
	if err != nil {
		return err
	}
	defer t.leave()
	limit := func(e *wire.Encoder) error { e.PutUint(m.memory); return nil }
	return t.ask(wire.Header{Op: wire.OpDescribe}, limit, func(d *wire.Decoder) error {
		if err := visit.Value(d, &m.manifest); err != nil {
			return fmt.Errorf("bad manifest: %w", err)
		}
		return nil
	})
}

// startRoutine and stopRoutine are the module's kin.ModuleSpec.Start and Stop.
func (m *module) startRoutine(ctx context.Context) error {
	return m.call(ctx, func(t turn) error {
		return t.ask(wire.Header{Op: wire.OpStart, Lifetime: wire.LifetimeOf(ctx)}, nil, nil)
	})
}

func (m *module) stopRoutine() {
	err := m.call(context.Background(), func(t turn) error { return t.ask(wire.Header{Op: wire.OpStop}, nil, nil) })
	if err != nil && !errors.Is(err, ErrFailed) {
		m.log.Error("stopping the module", "err", err)
	}
	m.instance.Close()
}

// stopped lets go of all that the guest held. No turn is left, and none can begin.
func (m *module) stopped(cause error) {
	m.objects.clear()
	m.lent = lentErrors{}
	if errors.Is(cause, ErrFailed) && m.announced.Load() {
		m.log.Error("module has failed", "err", cause)
		m.emit(ModuleFailed, cause)
	}
}

// announce makes a load final.
func (m *module) announce() {
	m.announced.Store(true)
	m.emit(ModuleLoaded, nil)
	m.considerUnload()
}

func (m *module) considerUnload() {
	if m.manifest.AutoUnload {
		m.kin.ConsiderUnload(m.loader.opts.IdleUnload)
	}
}

// forget runs when the module is unloaded.
func (m *module) forget() {
	l := m.loader
	l.mu.Lock()
	l.modules = slices.DeleteFunc(l.modules, func(other *module) bool { return other == m })
	l.mu.Unlock()
	if m.announced.Load() {
		m.emit(ModuleUnloaded, nil)
	}
}
