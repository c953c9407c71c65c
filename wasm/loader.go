package wasm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
	"github.com/kin/kin/qmp"
)

// Options configure a [Loader]. The zero value is ready.
type Options struct {
	// Dirs are the only places from which remote callers and their documents
	// may load, and those in which [Loader.LoadClass] looks.
	Dirs []string

	// CacheDir keeps machine code between runs. It is used only if no other user
	// has access to it. The default is kin/modules in [os.UserCacheDir].
	CacheDir string
	// NoCache compiles a module at every load.
	NoCache bool

	// IdleUnload is how long a module that opted in stays loaded after its last
	// object has gone. The default is a minute.
	IdleUnload time.Duration

	// Logger gets what modules print, and what they log apart from any object.
	// The default is [slog.Default].
	Logger *slog.Logger
}

// A Loader loads modules into the process's one registry of classes. It is safe
// for concurrent use, and implements [config.ModuleLoader].
type Loader struct {
	opts Options

	mu      sync.Mutex
	modules []*module // oldest first
	servers []*qmp.Server
	indexed map[string]fileIndex
}

var _ config.ModuleLoader = (*Loader)(nil)

// NewLoader returns a loader. It touches no file until it loads one.
func NewLoader(opts Options) *Loader {
	opts.Dirs = slices.Clone(opts.Dirs)
	opts.IdleUnload = cmp.Or(opts.IdleUnload, time.Minute)
	if opts.NoCache {
		opts.CacheDir = ""
	} else if dir, err := os.UserCacheDir(); opts.CacheDir == "" && err == nil {
		opts.CacheDir = filepath.Join(dir, "kin", "modules")
	}
	return &Loader{opts: opts, indexed: map[string]fileIndex{}}
}

func (l *Loader) logger() *slog.Logger { return cmp.Or(l.opts.Logger, slog.Default()) }

// Load loads a module that is not loaded yet. Only spec.File is required. If it
// fails, nothing is registered.
func (l *Loader) Load(ctx context.Context, spec config.Module) (*kin.Module, error) {
	f, err := l.read(spec)
	if err != nil {
		return nil, err
	}
	m, err := l.load(ctx, f, spec, false)
	if err != nil {
		return nil, err
	}
	m.announce()
	return m.kin, nil
}

func (l *Loader) load(ctx context.Context, f *file, spec config.Module, upgrade bool) (*module, error) {
	m, err := l.start(ctx, f, spec)
	if err == nil {
		if err = m.register(ctx, upgrade); err != nil {
			m.instance.Close()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.path, err)
	}
	l.mu.Lock()
	l.modules = append(l.modules, m)
	l.mu.Unlock()
	m.kin.Defer(m.forget)
	return m, nil
}

// current returns the version of a module that holds its names, if l loaded it.
func (l *Loader) current(id string) *module {
	k, _ := kin.LookupModule(id)
	return l.find(func(m *module) bool { return m.kin == k })
}

func (l *Loader) find(match func(*module) bool) *module {
	for _, m := range slices.Backward(l.loaded()) {
		if match(m) {
			return m
		}
	}
	return nil
}

func (l *Loader) loaded() []*module {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.modules)
}

// Stage loads a module beside its running version, for a [config.Manager]. A
// module that has failed is loaded anew even if its file is the same. Without
// an ID, as in an upgrade, limits left at zero are those of the running version.
func (l *Loader) Stage(ctx context.Context, spec config.Module) (config.StagedModule, error) {
	f, err := l.read(spec)
	if err != nil {
		return nil, err
	}
	id := spec.ID
	if id == "" {
		index, err := l.index(ctx, f)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.path, err)
		}
		id = index.id
	}
	old := l.current(id)
	if old != nil {
		if spec.ID == "" {
			spec.Memory, spec.Timeout = cmp.Or(spec.Memory, old.memory), cmp.Or(spec.Timeout, old.timeout)
		}
		if memory, timeout := limits(spec); old.sum == f.sum && old.memory == memory && old.timeout == timeout && old.instance.Err() == nil {
			return staged{old: old}, nil
		}
	}
	spec.ID = id
	m, err := l.load(ctx, f, spec, old != nil)
	if err != nil {
		return nil, err
	}
	return staged{m, old}, nil
}

func limits(spec config.Module) (memory uint64, timeout time.Duration) {
	return cmp.Or(spec.Memory, DefaultMemory), cmp.Or(spec.Timeout, DefaultTimeout)
}

// staged has either version, or both.
type staged struct{ new, old *module }

func (s staged) Action() config.Action {
	switch {
	case s.new == nil:
		return config.Keep
	case s.old == nil:
		return config.Add
	}
	return config.Replace
}

func (s staged) Commit(context.Context) error {
	if s.new != nil {
		if s.new.announce(); s.old != nil {
			s.old.kin.Retire()
		}
	}
	return nil
}

func (s staged) Abort(context.Context) error {
	if s.new != nil {
		s.new.kin.Retire()
	}
	return nil
}

// Unload unloads the current version of a module, as [kin.Module.Unload] does.
func (l *Loader) Unload(_ context.Context, id string) error {
	m, err := kin.LookupModule(id)
	if err != nil {
		return err
	}
	return m.Unload()
}

// Close unloads every module that l has loaded, and reports those still in use.
func (l *Loader) Close() error {
	for {
		var errs []error
		modules := l.loaded()
		for _, m := range slices.Backward(modules) {
			if err := m.kin.Unload(); errors.Is(err, kin.ErrInUse) {
				errs = append(errs, err)
			}
		}
		if len(errs) == 0 || len(errs) == len(modules) { // else one that went may have freed another
			return errors.Join(errs...)
		}
	}
}
