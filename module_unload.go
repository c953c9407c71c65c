package kin

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/kin/kin/internal/version"
)

// A module goes only when nothing can reach its code any more. To be sure of that
// without a lock on New or on calls, an unload first closes the module, which
// sends newcomers to wait for registry.mu, and then counts what is still there.

// Unload removes the module's classes and extensions, and runs its deferred
// functions and its Stop. While it has [Module.Blockers] it returns [ErrInUse],
// which names them, and changes nothing. If it superseded a version that is
// still loaded, that one gets its names back.
func (m *Module) Unload() error {
	blockers, err := m.tryUnload()
	if blockers == nil {
		return err
	}
	var names []string
	for _, b := range locate(blockers) {
		names = append(names, b.String())
	}
	return errorf(ErrInUse, "module %s %s is in use: %s", m.id, m.Version(), abridge(names))
}

// tryUnload unloads m or returns its blockers. It does not locate them, as that walks every tree.
func (m *Module) tryUnload() ([]Blocker, error) {
	registry.mu.Lock()
	switch status := m.status.Load(); {
	case !m.loaded:
		registry.mu.Unlock()
		return nil, errorf(ErrInUse, "module %s is linked in", m.id)
	case status != classOpen:
		registry.mu.Unlock()
		return nil, errorf(ErrNoModule, "module %s %s is not loaded", m.id, m.Version())
	}
	// Mark the classes as closing before counting instances, so that a concurrent
	// New is counted or refused.
	m.setStatus(classClosing)
	if blockers := m.blockers(); blockers != nil {
		m.setStatus(classOpen)
		registry.mu.Unlock()
		return blockers, ErrInUse
	}
	m.status.Store(classGone)
	m.retract()
	for _, c := range slices.Backward(slices.Clone(m.classes)) {
		c.withdraw()
	}
	m.leaveRegistry()
	m.uses = nil
	registry.mu.Unlock()
	m.runCleanups()
	return nil, nil
}

// Retire is [Module.Unload] for a module that may still be in use. It gives up
// its id and class names now and for good, and is unloaded within a second of
// its last blocker going. It does nothing to a module that is linked in or gone.
func (m *Module) Retire() {
	registry.mu.Lock()
	open := m.loaded && m.status.Load() == classOpen
	if open {
		m.setNames(false)
		m.leaveRegistry()
		registry.retired = append(registry.retired, m)
	}
	registry.mu.Unlock()
	if open {
		m.unloadWhenFree(time.Millisecond)
	}
}

// unloadWhenFree polls, so that releasing an object need not look for modules to unload.
func (m *Module) unloadWhenFree(wait time.Duration) {
	blockers, _ := m.tryUnload()
	if blockers != nil {
		time.AfterFunc(wait, func() { m.unloadWhenFree(min(2*wait, time.Second)) })
	}
}

// setStatus sets the status of m and of its classes.
func (m *Module) setStatus(status int32) {
	m.status.Store(status)
	for _, c := range m.classes {
		c.status.Store(status)
	}
}

// retract takes back what m added to other classes. It needs registry.mu.
func (m *Module) retract() {
	for _, x := range slices.Backward(m.extensions) {
		x.undo()
	}
	m.extensions = nil
}

// leaveRegistry gives up m's id, to the version that it superseded if that is
// still loaded. It needs registry.mu.
func (m *Module) leaveRegistry() {
	for _, other := range allModules() {
		if other.previous == m {
			other.previous = m.previous
		}
	}
	switch previous := m.previous; {
	case registry.modules[m.id] != m:
		registry.retired = without(registry.retired, m)
	case previous != nil:
		registry.retired, registry.modules[m.id] = without(registry.retired, previous), previous
		previous.setNames(true)
	default:
		delete(registry.modules, m.id)
	}
	m.previous = nil
}

func (m *Module) runCleanups() {
	registry.mu.Lock()
	cleanups := m.cleanups
	m.cleanups = nil
	registry.mu.Unlock()
	for _, f := range slices.Backward(cleanups) {
		err := protect(func() error { f(); return nil })
		if err != nil {
			p := err.(*PanicError)
			cmp.Or(m.spec.Logger, slog.Default()).Error("module clean-up panicked", "module", m.id, "panic", p.Value, "stack", string(p.Stack))
		}
	}
}

// A Blocker is something that keeps a module loaded.
type Blocker struct {
	Kind  BlockerKind
	Name  string // the class of an instance, the subclass, or the dependent module
	Path  string // of an instance that is in a tree
	Count int    // of calls, or of instances that are in no tree; else 1

	// What its instances are recognized by, until they are located.
	class *Class
	owes  *property
}

// A BlockerKind says how a [Blocker] uses a module.
type BlockerKind string

// The kinds of blocker.
const (
	InstanceBlocker  BlockerKind = "instance"
	SubclassBlocker  BlockerKind = "subclass" // or a class that adopts an interface
	DependentBlocker BlockerKind = "dependent"
	CallBlocker      BlockerKind = "call"
)

func (b Blocker) String() string {
	switch {
	case b.Kind == SubclassBlocker:
		return "the subclass " + b.Name
	case b.Kind == DependentBlocker:
		return "the dependent module " + b.Name
	case b.Kind == CallBlocker:
		return fmt.Sprintf("calls in flight (%d)", b.Count)
	case b.Path == "":
		return fmt.Sprintf("instances of %s in no tree (%d)", b.Name, b.Count)
	}
	return fmt.Sprintf("%s (%s)", b.Path, b.Name)
}

// Blockers lists what keeps the module loaded: its instances, by path where
// they are in a tree, subclasses in other modules, modules that require it, and
// calls in flight. Its instances include the objects of other classes that have
// yet to run the Release of a property that it added.
func (m *Module) Blockers() []Blocker {
	registry.mu.Lock()
	blockers := m.blockers()
	registry.mu.Unlock()
	return locate(blockers)
}

// blockers gives one entry for all the instances of a class. It needs registry.mu.
func (m *Module) blockers() (blockers []Blocker) {
	calls := m.calls.Load() // first, as a call may leave an object that owes a Release
	blockers = m.owed.blockers()
	for _, c := range m.classes {
		if n := c.count.sum(); n > 0 {
			blockers = append(blockers, Blocker{Kind: InstanceBlocker, Name: c.name, Count: n, class: c})
		}
		for _, sub := range c.heirs() {
			if sub.module != m {
				blockers = append(blockers, Blocker{Kind: SubclassBlocker, Name: sub.name, Count: 1})
			}
		}
	}
	// A dependent does not block if the version that would remain satisfies it.
	current := registry.modules[m.id]
	heir := current
	if current == m {
		heir = m.previous
	}
	for _, other := range allModules() {
		if least, ok := other.spec.Requires[m.id]; ok && other != m && (heir == nil || !version.Satisfies(heir.Version(), least)) &&
			(current == m || slices.Contains(other.uses, m)) {
			blockers = append(blockers, Blocker{Kind: DependentBlocker, Name: other.id, Count: 1})
		}
	}
	if calls > 0 {
		blockers = append(blockers, Blocker{Kind: CallBlocker, Count: int(calls)})
	}
	return blockers
}

// heirs returns the direct subclasses of c, or the classes that adopt it. It needs registry.mu.
func (c *Class) heirs() []*Class {
	if !c.isInterface {
		return c.subclasses
	}
	adopts := func(p *patch) bool { // the module's own extensions go with it
		return p.module != c.module && slices.ContainsFunc(p.adopts, func(i *Class) bool { return i.Is(c) })
	}
	var adopters []*Class
	for _, m := range allModules() {
		for _, k := range m.classes {
			if slices.ContainsFunc(k.patches, adopts) {
				adopters = append(adopters, k)
			}
		}
	}
	return adopters
}

// locate gives each instance that is in a tree an entry of its own.
func locate(blockers []Blocker) (located []Blocker) {
	byClass, byProperty := map[*Class]*Blocker{}, map[*property]*Blocker{}
	for i := range blockers {
		b := &blockers[i]
		if b.class != nil {
			byClass[b.class] = b
		} else if b.owes != nil {
			byProperty[b.owes] = b
		}
		b.class, b.owes = nil, nil
	}
	if len(byClass)+len(byProperty) == 0 {
		return blockers
	}
	for _, root := range liveRoots() {
		for o := range Walk(root) {
			matches := []*Blocker{byClass[o.Class()]}
			for _, p := range o.owedProperties() {
				matches = append(matches, byProperty[p])
			}
			matches = slices.DeleteFunc(matches, func(b *Blocker) bool { return b == nil })
			for _, b := range matches {
				b.Count--
			}
			if len(matches) > 0 {
				located = append(located, Blocker{Kind: InstanceBlocker, Name: o.Class().name, Path: Path(o), Count: 1})
			}
		}
	}
	slices.SortFunc(located, func(a, b Blocker) int { return cmp.Compare(a.Path, b.Path) })
	return append(located, slices.DeleteFunc(blockers, func(b Blocker) bool { return b.Count <= 0 })...)
}

func (r *owedReleases) blockers() (blockers []Blocker) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for p, n := range r.counts {
		if n > 0 {
			blockers = append(blockers, Blocker{Kind: InstanceBlocker, Name: p.owner.name, Count: n, owes: p})
		}
	}
	slices.SortFunc(blockers, func(a, b Blocker) int { return cmp.Compare(a.owes.Name, b.owes.Name) })
	return blockers
}

var unloadCheck postponed

// ConsiderUnloads schedules a check that, after the delay, unloads every module
// that has opted in and has no blockers. Each call cancels the check before it,
// so a loader that reports every use calls [Module.ConsiderUnload] instead.
func ConsiderUnloads(delay time.Duration) {
	unloadCheck.schedule(delay, func() { unloadIdle(func(*Module) bool { return true }) })
}

// ConsiderUnload is [ConsiderUnloads] for this module alone. Each call starts
// its delay anew, and leaves those of other modules as they are.
func (m *Module) ConsiderUnload(delay time.Duration) {
	m.idle.schedule(delay, func() { unloadIdle(func(m *Module) bool { return m.idle.elapsed() }) })
}

// unloadIdle unloads the modules that have opted in, are due, and have no blockers.
func unloadIdle(due func(*Module) bool) {
	for again := true; again; {
		again = false
		for _, m := range Modules() {
			if m.spec.AutoUnload && due(m) {
				_, err := m.tryUnload()
				again = again || err == nil // it may have been the blocker of another
			}
		}
	}
}
