// Package host is the host's side of the module boundary, whatever the transport.
//
// A [Module] defines a proxy class for each class that its guest exports. The
// host holds the real objects, and the guest has a shadow of each of its own and
// of each that it is handed (shadow.go). Their fields are kept equal by mirrors
// (mirror.go). The proxies' methods (proxy.go) and hooks (life.go) ask the guest,
// and the guest's requests are served in the files named serve. A guest that
// fails is replaced by another, under the same classes (restart.go).
package host

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/boundary"
	"github.com/kin/kin/internal/boundary/wire"
	"github.com/kin/kin/internal/bridge"
	"github.com/kin/kin/visit"
)

// root has the powers over objects that users lack.
var root = kin.Seam(bridge.Key{})

// Config describes a module.
type Config struct {
	// Start starts a guest: the first, and each that replaces one.
	Start func(context.Context, boundary.Host) (boundary.Transport, error)
	// Trusted lets the guest reach what linked-in code could. One that is not
	// reaches only its own objects, their relatives, and what it is handed.
	Trusted bool
	// Trial leaves out the module's own Start and Stop, and restarts.
	Trial  bool
	Memory uint64 // that the guest is told it has, or 0
	Log    *slog.Logger

	Failed    func(cause error) // a guest has crashed
	Restarted func()            // another has taken its place
	Finalized func()            // an object of the module has gone
	Unloaded  func()            // the module has, and its guest has stopped
}

// A Module is one version of a module. It is safe for concurrent use.
type Module struct {
	cfg       Config
	manifest  wire.Manifest
	details   []wire.ClassDetails // empty for version 1
	described []byte              // both, as the guest sent them

	// Fixed once registered is set.
	kin        *kin.Module
	known      map[string]int     // the manifest's classes, by name
	exported   map[*kin.Class]int // the classes made from it
	registered atomic.Bool

	own       *kin.Key[*shadow] // of each object of the module
	spellings sync.Map          // *visit.Type to string
	current   atomic.Pointer[guest]
	orphans   atomic.Int64 // objects whose guest has failed
	restarts  restarter
}

// A guest is one run of a module's program, and what the host knows of it.
type guest struct {
	*Module
	transport boundary.Transport
	ready     atomic.Bool // it has its transport
	outbox    outbox
	lent      lentErrors
	charges   atomic.Int64 // that are not settled; see charge

	// tables guards the rest, and the order of posts. It is never held while a
	// guest's or user's code runs, other than a codec.
	tables     sync.Locker
	objects    objectTable
	signatures map[string]*signature // of the methods that the guest has sent, by name
	unheard    int                   // about how many bytes have been posted since the guest last answered
}

// noLock serves for a transport whose calls exclude each other anyway. A real
// one would not do, since a guest of version 1 calls back while it takes a post.
type noLock struct{}

func (noLock) Lock()   {}
func (noLock) Unlock() {}

// Open starts a guest and reads its manifest. The caller must Register or Close the module.
func Open(ctx context.Context, cfg Config) (*Module, error) {
	m := &Module{cfg: cfg, known: map[string]int{}, exported: map[*kin.Class]int{}, own: kin.NewKey[*shadow](kin.Assigned)}
	m.restarts.init()
	g, described, err := m.startGuest(ctx)
	if err != nil {
		return nil, err
	}
	m.described = described
	m.current.Store(g)
	if err := m.readManifest(g.transport.Version()); err != nil {
		m.Close()
		return nil, fmt.Errorf("bad manifest: %w", err)
	}
	return m, nil
}

// startGuest also returns the guest's description of itself.
func (m *Module) startGuest(ctx context.Context) (g *guest, described []byte, err error) {
	g = &guest{Module: m, tables: new(sync.Mutex), signatures: map[string]*signature{}}
	g.objects = objectTable{guest: g, byObject: map[*kin.Object]*shadow{}, byHandle: []*shadow{nil}}
	transport, err := m.cfg.Start(ctx, g)
	if err != nil {
		return nil, nil, err
	}
	g.transport = transport
	if !transport.Parallel() {
		g.tables = noLock{}
	}
	g.ready.Store(true)
	abandon := context.AfterFunc(ctx, transport.Close)
	defer abandon()
	err = g.inTurn(ctx, func(t turn) error {
		limit := func(e *wire.Encoder) error { e.PutUint(m.cfg.Memory); return nil }
		return t.ask(wire.Header{Op: wire.OpDescribe}, boundary.Limited, limit, func(d *wire.Decoder) error {
			described, d.Buf = bytes.Clone(d.Buf), nil
			return nil
		})
	})
	if err != nil {
		transport.Close()
		return nil, nil, errors.Join(err, context.Cause(ctx))
	}
	return g, described, nil
}

func (m *Module) readManifest(version int) error {
	d := &wire.Decoder{Buf: m.described}
	if err := visit.Value(d, &m.manifest); err != nil {
		return err
	}
	if version > 1 {
		if err := visit.Value(d, &m.details); err != nil {
			return err
		}
		if len(m.details) != len(m.manifest.Classes) {
			return errors.New("the details do not match the classes")
		}
	}
	return d.End()
}

// Manifest returns what the module says of itself, which the caller must not change.
func (m *Module) Manifest() *wire.Manifest { return &m.manifest }

// Kin returns the module of the classes, once it is registered.
func (m *Module) Kin() *kin.Module { return m.kin }

// Transport returns that of the latest guest, which may have failed.
func (m *Module) Transport() boundary.Transport { return m.current.Load().transport }

// Whole reports whether the guest runs, and no object is left from one that failed.
func (m *Module) Whole() bool { return m.Transport().Err() == nil && m.orphans.Load() == 0 }

// Close ends the guest, and starts no other. Unloading the module does so too.
func (m *Module) Close() {
	m.restarts.stop()
	m.Transport().Close()
}

// start and stop run the module's own routines.
func (g *guest) start(ctx context.Context) error {
	if g.cfg.Trial {
		return nil
	}
	return g.inTurn(ctx, func(t turn) error {
		return t.ask(wire.Header{Op: wire.OpStart, Lifetime: wire.LifetimeOf(ctx)}, boundary.Limited, nil, nil)
	})
}

func (m *Module) stop() {
	m.restarts.stop()
	defer m.cfg.Unloaded()
	defer m.Close()
	if m.cfg.Trial {
		return
	}
	err := m.current.Load().inTurn(context.Background(), func(t turn) error {
		return t.ask(wire.Header{Op: wire.OpStop}, boundary.Limited, nil, nil)
	})
	if err != nil && !errors.Is(err, boundary.ErrFailed) {
		m.cfg.Log.Error("stopping the module", "err", err)
	}
}
