package wasm

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/kin/kin/config"
	"github.com/kin/kin/internal/boundary"
	"github.com/kin/kin/internal/boundary/host"
	"github.com/kin/kin/internal/trial"
)

// A source is what a module runs: a file in the sandbox, or a program. It stays
// the same whatever becomes of its path, so a restart runs what was loaded.
type source interface {
	path() string
	// sum returns the SHA-256 of the content, in hexadecimal.
	sum() string
	start(ctx context.Context, m *module, h boundary.Host) (boundary.Transport, error)
	close()
}

// A module is one version of a module, as its loader knows it.
type module struct {
	*host.Module
	loader    *Loader
	source    source
	spec      config.Module // with the limits that apply
	log       *slog.Logger
	announced atomic.Bool
	gone      chan struct{} // closed once it is unloaded and has stopped
}

// withLimits fills in the defaults.
func withLimits(spec config.Module) config.Module {
	spec.Timeout = cmp.Or(spec.Timeout, DefaultTimeout)
	if spec.Exec == "" {
		spec.Memory = cmp.Or(spec.Memory, DefaultMemory)
	}
	return spec
}

// open runs a source as far as its manifest. The caller must register or close the module.
func (l *Loader) open(ctx context.Context, src source, spec config.Module) (*module, error) {
	m := &module{loader: l, source: src, spec: withLimits(spec), gone: make(chan struct{})}
	m.log = l.logger().With("module", cmp.Or(spec.ID, filepath.Base(src.path())))
	var err error
	m.Module, err = host.Open(ctx, host.Config{
		Start:   func(ctx context.Context, h boundary.Host) (boundary.Transport, error) { return src.start(ctx, m, h) },
		Trusted: spec.Exec != "", Trial: trial.Of(ctx) != nil, Memory: m.spec.Memory, Log: m.log,
		Failed: m.failed, Restarted: m.restarted, Finalized: m.considerUnload, Unloaded: m.unloaded,
	})
	if err != nil {
		return nil, err
	}
	if id := m.Manifest().ID; spec.ID != "" && spec.ID != id {
		m.Close()
		return nil, fmt.Errorf("it is module %.128q, not %.128q", id, spec.ID)
	}
	return m, nil
}

// announce makes a load final.
func (m *module) announce() {
	m.announced.Store(true)
	m.emit(ModuleLoaded, nil)
	m.considerUnload()
}

func (m *module) failed(cause error) {
	if m.announced.Load() {
		m.log.Error("module has failed", "err", cause)
		m.emit(ModuleFailed, cause)
	}
}

func (m *module) restarted() {
	if m.announced.Load() {
		m.log.Info("module has started again")
		m.emit(ModuleLoaded, nil)
	}
}

func (m *module) considerUnload() {
	if m.Manifest().AutoUnload {
		m.Kin().ConsiderUnload(m.loader.opts.IdleUnload)
	}
}

func (m *module) unloaded() {
	m.source.close()
	l := m.loader
	l.mu.Lock()
	close(m.gone)
	l.modules = slices.DeleteFunc(l.modules, func(other *module) bool { return other == m })
	l.mu.Unlock()
	if m.announced.Load() {
		m.emit(ModuleUnloaded, nil)
	}
}
