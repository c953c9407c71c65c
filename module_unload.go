package kin

import (
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"
	"weak"
)

// Unload removes the module's classes and extensions, and runs its deferred
// functions and its Stop. While it has [Module.Blockers] it returns [ErrInUse],
// which names them, and changes nothing. If it superseded a version that is
// still loaded, that one gets its names back.
func (m *Module) Unload() error {
	registry.mu.Lock()
	switch status := m.status.Load(); {
	case !m.loaded:
		registry.mu.Unlock()
		return errorf(ErrInUse, "module %s is linked in", m.id)
	case status != classOpen:
		registry.mu.Unlock()
		return errorf(ErrNoModule, "module %s %s is not loaded", m.id, m.Version())
	}
	// Closing comes before counting; see Class.admit.
	m.setStatus(classClosing)
	if blockers, busy := m.blockers(); blockers != nil {
		m.setStatus(classOpen)
		registry.mu.Unlock()
		return errorf(ErrInUse, "module %s %s is in use: %s", m.id, m.Version(), abridge(append(locate(busy), blockers...)))
	}
	m.status.Store(classGone)
	m.retract()
	for _, c := range slices.Backward(slices.Clone(m.classes)) {
		c.withdraw()
	}
	m.leaveRegistry()
	registry.mu.Unlock()
	m.runCleanups()
	return nil
}

func (m *Module) setStatus(status int32) {
	m.status.Store(status)
	for _, c := range m.classes {
		c.status.Store(status)
	}
}

// retract takes back what m added to other classes. It needs registry.mu.
func (m *Module) retract() {
	for _, x := range slices.Backward(m.extensions) {
		x.class.removePatch(x.patch)
	}
	m.extensions = nil
}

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
	m.previous, m.uses = nil, nil
}

func (m *Module) runCleanups() {
	registry.mu.Lock()
	cleanups := m.cleanups
	m.cleanups = nil
	registry.mu.Unlock()
	for _, f := range slices.Backward(cleanups) {
		if err := protect(func() error { f(); return nil }); err != nil {
			slog.Error("kin: module clean-up", "module", m.id, "err", err)
		}
	}
}

// Blockers describes what keeps the module loaded: its instances, by path where
// they are in a tree, subclasses in other modules, modules that require it, and
// calls in flight.
func (m *Module) Blockers() []string {
	registry.mu.Lock()
	blockers, busy := m.blockers()
	registry.mu.Unlock()
	return append(locate(busy), blockers...)
}

// blockers also returns the classes that have instances. It needs registry.mu.
func (m *Module) blockers() (blockers []string, busy []*Class) {
	for _, c := range m.classes {
		if n := c.count.sum(); n > 0 {
			busy, blockers = append(busy, c), append(blockers, fmt.Sprintf("class %s has %d instances", c.name, n))
		}
		for _, sub := range c.subclasses {
			if sub.module != m {
				blockers = append(blockers, fmt.Sprintf("class %s of module %s descends from %s", sub.name, sub.module.id, c.name))
			}
		}
	}
	current := registry.modules[m.id]
	for _, other := range allModules() {
		// A requirement passes to the version that takes over.
		heir := current
		if current == m {
			heir = m.previous
		}
		if least, ok := other.spec.Requires[m.id]; ok && other != m && (heir == nil || !satisfies(heir.Version(), least)) &&
			(current == m || slices.Contains(other.uses, m)) {
			blockers = append(blockers, "module "+other.id+" requires it")
		}
	}
	if n := m.calls.Load(); n > 0 {
		blockers = append(blockers, fmt.Sprintf("%d calls are in flight", n))
	}
	return blockers, busy
}

// locate names the objects in any tree that are instances of these classes.
func locate(classes []*Class) (found []string) {
	if classes == nil {
		return nil
	}
	for _, root := range liveRoots() {
		for o := range Walk(root) {
			if slices.Contains(classes, o.Class()) {
				found = append(found, fmt.Sprintf("%s (%s)", Path(o), o.Class().name))
			}
		}
	}
	slices.Sort(found)
	return found
}

// roots holds the realized roots, weakly. It is guarded by treeMu.
var roots = map[weak.Pointer[Object]]struct{}{}

func liveRoots() (live []*Object) {
	treeMu.Lock()
	defer treeMu.Unlock()
	for w := range roots {
		if o := w.Value(); o != nil {
			live = append(live, o)
		} else {
			delete(roots, w)
		}
	}
	return live
}

var unloadCheck struct {
	sync.Mutex
	timer *time.Timer
}

// ConsiderUnloads schedules a check that, after the delay, unloads every module
// that has opted in and has no blockers. Each call cancels the check before it.
func ConsiderUnloads(delay time.Duration) {
	unloadCheck.Lock()
	defer unloadCheck.Unlock()
	if unloadCheck.timer != nil {
		unloadCheck.timer.Stop()
	}
	unloadCheck.timer = time.AfterFunc(delay, func() {
		// One that goes may free those that it required.
		for slices.ContainsFunc(Modules(), func(m *Module) bool { return m.spec.AutoUnload && m.Unload() == nil }) {
		}
	})
}
