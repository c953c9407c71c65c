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
	"strings"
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
	// ExecDirs are the only places from which remote callers, checks and plans may
	// start programs. Those run with all the rights of the host's user.
	ExecDirs []string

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
	// ownPrograms has the paths that the host itself has named, for rollbacks.
	ownPrograms map[programKey]string
}

var _ config.ModuleLoader = (*Loader)(nil)

// NewLoader returns a loader. It touches no file until it loads one.
func NewLoader(opts Options) *Loader {
	opts.Dirs, opts.ExecDirs = slices.Clone(opts.Dirs), slices.Clone(opts.ExecDirs)
	opts.IdleUnload = cmp.Or(opts.IdleUnload, time.Minute)
	if opts.NoCache {
		opts.CacheDir = ""
	} else if dir, err := os.UserCacheDir(); opts.CacheDir == "" && err == nil {
		opts.CacheDir = filepath.Join(dir, "kin", "modules")
	}
	return &Loader{opts: opts, indexed: map[string]fileIndex{}, ownPrograms: map[programKey]string{}}
}

func (l *Loader) logger() *slog.Logger { return cmp.Or(l.opts.Logger, slog.Default()) }

// Load loads a module that is not loaded yet. Only spec.File or spec.Exec is
// required. If it fails, nothing is registered.
func (l *Loader) Load(ctx context.Context, spec config.Module) (*kin.Module, error) {
	src, err := l.source(ctx, spec, nil)
	if err != nil {
		return nil, err
	}
	m, err := l.load(ctx, src, spec, false)
	if err != nil {
		return nil, err
	}
	m.announce()
	return m.Kin(), nil
}

// source finds what spec names. It returns nil if the running version, which may
// be nil, is all that the caller may have.
func (l *Loader) source(ctx context.Context, spec config.Module, running *module) (source, error) {
	if err := spec.Validate(); err != nil {
		return nil, err
	}
	var src source
	if spec.Exec == "" {
		f, err := l.readFile(spec)
		if err != nil {
			return nil, err
		}
		src = f
	} else {
		p, err := l.openProgram(ctx, spec, running)
		if p == nil {
			return nil, err
		}
		src = p
	}
	if err := checkSum(spec, src); err != nil {
		src.close()
		return nil, err
	}
	return src, nil
}

func checkSum(spec config.Module, src source) error {
	switch {
	case spec.SHA256 == "", strings.EqualFold(spec.SHA256, src.sum()):
		return nil
	case spec.Restored:
		return fmt.Errorf("%s has changed since that revision ran it; put back the version whose SHA-256 is %.64s", src.path(), spec.SHA256)
	}
	return fmt.Errorf("%s: its SHA-256 is %s, not %.64s", src.path(), src.sum(), spec.SHA256)
}

// load takes over src.
func (l *Loader) load(ctx context.Context, src source, spec config.Module, upgrade bool) (*module, error) {
	m, err := l.open(ctx, src, spec)
	if err == nil {
		if err = m.Register(ctx, upgrade); err != nil {
			m.Close()
		}
	}
	if err != nil {
		src.close()
		return nil, fmt.Errorf("%s: %w", src.path(), err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	select {
	case <-m.gone: // someone has unloaded it already
	default:
		l.modules = append(l.modules, m)
	}
	return m, nil
}

// current returns the version of a module that holds its names, if l loaded it.
func (l *Loader) current(id string) *module {
	k, _ := kin.LookupModule(id)
	return l.find(func(m *module) bool { return m.Kin() == k })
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
// module that has failed is loaded anew even if its content is the same. Without
// an ID, as in an upgrade, what is left at zero is as in the running version.
func (l *Loader) Stage(ctx context.Context, spec config.Module) (config.StagedModule, error) {
	if spec.ID == "" {
		var err error
		if spec.ID, err = l.identify(ctx, spec); err != nil {
			return nil, err
		}
		if old := l.current(spec.ID); old != nil {
			spec = spec.Inherit(old.spec)
		}
	}
	old := l.current(spec.ID)
	running := func(sum string) bool {
		return old != nil && old.sameSettings(spec) && old.source.sum() == sum && old.Whole()
	}
	if spec.Restored && running(spec.SHA256) { // whatever its file holds by now
		return staged{old: old}, nil
	}
	src, err := l.source(ctx, spec, old)
	switch {
	case err != nil:
		return nil, err
	case src == nil:
		return staged{old: old}, nil
	case old != nil && running(src.sum()):
		src.close()
		return staged{old: old}, nil
	}
	m, err := l.load(ctx, src, spec, old != nil)
	if err != nil {
		return nil, err
	}
	return staged{m, old}, nil
}

// identify returns the id of the module that spec names.
func (l *Loader) identify(ctx context.Context, spec config.Module) (string, error) {
	src, err := l.source(ctx, spec, nil)
	if err != nil {
		return "", err
	}
	defer src.close()
	index, err := l.index(ctx, src, spec)
	if err != nil {
		return "", fmt.Errorf("%s: %w", src.path(), err)
	}
	return index.id, nil
}

// sameSettings reports whether spec would run a source as m runs its own.
func (m *module) sameSettings(spec config.Module) bool {
	spec = withLimits(spec)
	return m.spec.Memory == spec.Memory && m.spec.Timeout == spec.Timeout && sameInvocation(m.spec, spec)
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

func (s staged) SHA256() string { return cmp.Or(s.new, s.old).source.sum() }

func (s staged) Commit(context.Context) error {
	if s.new != nil {
		s.new.announce()
		if s.old != nil {
			s.old.Kin().Retire()
		}
	}
	return nil
}

func (s staged) Abort(context.Context) error {
	if s.new != nil {
		s.new.Kin().Retire()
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
			if err := m.Kin().Unload(); isInUse(err) {
				errs = append(errs, err)
			} else {
				<-m.gone // another may be unloading it
			}
		}
		if len(errs) == 0 || len(errs) == len(modules) { // else one that went may have freed another
			return errors.Join(errs...)
		}
	}
}

func isInUse(err error) bool { return errors.Is(err, kin.ErrInUse) }
