package kin

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kin/kin/internal/spell"
)

// Every class belongs to a module, which decides how long it lasts. Loading and
// unloading are in the files that begin with module.

// A Module is a set of classes that come and go together. Code that is linked in
// has one for each Go package, which lasts as long as the process; others come
// from [BeginLoad]. Its methods are safe for concurrent use.
type Module struct {
	id     string
	loaded bool // by BeginLoad
	spec   ModuleSpec
	status atomic.Int32 // as for a class
	calls  atomic.Int64 // between Enter and Exit
	owed   owedReleases
	idle   postponed // see ConsiderUnload

	// Guarded by registry.mu.
	classes    []*Class
	uses       []*Module // that it requires
	extensions []extension
	cleanups   []func()
	previous   *Module // the version that it superseded, while that is loaded
}

// A ModuleSpec says what a module is and needs.
type ModuleSpec struct {
	ID      string
	Version string // dotted numbers, with an optional v before and -suffix after

	// Requires gives the least version, or "", of each module that it needs.
	// Versions of another major number do not do.
	Requires map[string]string
	// Upgrade lets it load beside a loaded module of the same id, and take over
	// that one's class names.
	Upgrade bool
	// AutoUnload lets [ConsiderUnloads] and [Module.ConsiderUnload] unload it.
	AutoUnload bool

	// Start runs before the classes are registered, and may refuse the load.
	// Stop runs once a module that started is unloaded. Either may be nil.
	Start func(context.Context) error
	Stop  func()

	// Logger gets the panics of Stop and of the functions given to
	// [Module.Defer]. The default is [slog.Default].
	Logger *slog.Logger
}

// ID returns the module's id. That of linked-in code is its package's path.
func (m *Module) ID() string { return m.id }

// Version returns the module's version. That of linked-in code is its Go
// module's, or "(devel)".
func (m *Module) Version() string {
	if m.loaded {
		return m.spec.Version
	}
	var best debug.Module
	for _, dep := range goModules() {
		if (m.id == dep.Path || strings.HasPrefix(m.id, dep.Path+"/")) && len(dep.Path) > len(best.Path) {
			best = *dep
		}
	}
	return cmp.Or(best.Version, "(devel)")
}

var goModules = sync.OnceValue(func() []*debug.Module {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return nil
	}
	return append(info.Deps, &info.Main, &debug.Module{Path: "main", Version: info.Main.Version})
})

// LinkedIn reports whether the module is part of the program.
func (m *Module) LinkedIn() bool { return !m.loaded }

// Classes returns the module's classes, parents first. It is empty once unloaded.
func (m *Module) Classes() []*Class {
	registry.mu.Lock()
	defer registry.mu.Unlock()
	return slices.Clone(m.classes)
}

// HasInstances reports whether any class of the module, or a subclass of one,
// has an instance.
func (m *Module) HasInstances() bool {
	return slices.ContainsFunc(m.Classes(), func(c *Class) bool { return c.UseCount() > 0 })
}

// ReportInstances logs the use count of each of its classes that is in use.
func (m *Module) ReportInstances(log *slog.Logger) {
	for _, c := range m.Classes() {
		if n := c.UseCount(); n > 0 {
			log.Info("class is in use", "module", m.id, "class", c.name, "instances", c.Instances(), "count", n)
		}
	}
}

// Enter counts a call into the module, which keeps it loaded until [Module.Exit].
// It reports false if the module is gone.
func (m *Module) Enter() bool {
	m.calls.Add(1) // before reading the status; see Class.admit
	if status := m.status.Load(); status != classClosing && status != classGone {
		return true
	}
	registry.mu.Lock() // waits for the verdict of an unload under way
	defer registry.mu.Unlock()
	if m.status.Load() == classGone {
		m.calls.Add(-1)
		return false
	}
	return true
}

// Exit ends a call that [Module.Enter] admitted.
func (m *Module) Exit() { m.calls.Add(-1) }

// Defer registers a function, such as the one that removes a wrapper or cancels
// an observer, to run when the module goes. They run in reverse order.
func (m *Module) Defer(f func()) {
	registry.mu.Lock()
	gone := m.status.Load() == classGone
	if !gone {
		m.cleanups = append(m.cleanups, f)
	}
	registry.mu.Unlock()
	if gone {
		f()
	}
}

// owedReleases counts, for each property that a module added to another's class,
// the objects that have yet to run its Release, which is the module's code.
type owedReleases struct {
	mu     sync.Mutex // a leaf among the locks
	counts map[*property]int
}

func (r *owedReleases) add(p *property, delta int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.counts == nil {
		r.counts = map[*property]int{}
	}
	r.counts[p] += delta
}

// A postponed is a call that is put off anew each time it is asked for.
type postponed struct {
	mu    sync.Mutex
	timer *time.Timer
	due   time.Time // zero until it is first asked for
}

func (p *postponed) schedule(delay time.Duration, f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer != nil {
		p.timer.Stop()
	}
	p.due = time.Now().Add(delay)
	p.timer = time.AfterFunc(delay, f)
}

// elapsed reports whether the last delay that was asked for has passed.
func (p *postponed) elapsed() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.due.IsZero() && !time.Now().Before(p.due)
}

// Modules returns all modules, ordered by id. A superseded version that is
// still loaded comes before its successor.
func Modules() []*Module {
	registry.mu.Lock()
	defer registry.mu.Unlock()
	return allModules()
}

func allModules() []*Module {
	all := slices.AppendSeq(slices.Clone(registry.retired), maps.Values(registry.modules))
	slices.SortStableFunc(all, func(a, b *Module) int { return cmp.Compare(a.id, b.id) })
	return all
}

// LookupModule returns the current version of a module.
func LookupModule(id string) (*Module, error) {
	registry.mu.Lock()
	defer registry.mu.Unlock()
	if m := registry.modules[id]; m != nil {
		return m, nil
	}
	return nil, errorf(ErrNoModule, "no module %.128q%s", id, spell.Hint(id, maps.Keys(registry.modules)))
}

// linkedModule returns the module of a Go package.
func linkedModule(pkg string) *Module {
	registry.mu.Lock()
	defer registry.mu.Unlock()
	m := registry.modules[pkg]
	if m == nil {
		m = &Module{id: pkg}
		m.status.Store(classOpen)
		registry.modules[pkg] = m
	}
	return m
}

// callSites remembers the module of each place that has defined a class.
var callSites sync.Map

// callerModule returns the module of the code that called its caller.
func callerModule() *Module {
	var pc [1]uintptr
	runtime.Callers(3, pc[:])
	m, ok := callSites.Load(pc[0])
	if !ok {
		m, _ = callSites.LoadOrStore(pc[0], linkedModule(packageOf(pc[0]-1)))
	}
	return m.(*Module)
}

var classLoader atomic.Pointer[func(context.Context, string) error]

// SetClassLoader sets the function that [Find] asks to load the module of a
// class that is missing. It returns nil if it knows of none.
func SetClassLoader(load func(ctx context.Context, class string) error) { classLoader.Store(&load) }

// Find is [Lookup], after asking the class loader if the class is missing.
func Find(ctx context.Context, name string) (*Class, error) {
	if p := classLoader.Load(); registry.names.Get(name) == nil && p != nil && *p != nil {
		if err := (*p)(ctx, name); err != nil && registry.names.Get(name) == nil {
			return nil, fmt.Errorf("loading class %.128q: %w", name, err)
		}
	}
	return Lookup(name)
}

// packageOf returns the path of the package that the function at pc is in.
func packageOf(pc uintptr) string {
	name, _, _ := strings.Cut(runtime.FuncForPC(pc).Name(), "[")
	dir := strings.LastIndexByte(name, '/') + 1
	pkg, _, _ := strings.Cut(name[dir:], ".")
	return strings.ReplaceAll(name[:dir]+pkg, "%2e", ".") // the linker escapes dots in the last element
}
