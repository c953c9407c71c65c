package inspect

import (
	"fmt"
	"maps"
	"slices"
)

// A Break is a change that can stop a module, document or caller from working.
type Break struct {
	Class  string
	Change string // such as `method "read" was removed`
}

func (b Break) String() string { return b.Class + ": " + b.Change }

// Check returns the ways in which now breaks what was built against a, ordered
// by class. A change that a class only inherits is reported for its ancestor.
func (a *ABI) Check(now *ABI) []Break {
	var breaks []Break
	for _, name := range slices.Sorted(maps.Keys(a.file.Classes)) {
		old := a.file.Classes[name]
		class, ok := now.file.Classes[name]
		if !ok {
			breaks = append(breaks, Break{name, "it was removed"})
			continue
		}
		inherited := make(map[string]bool)
		if parent, ok := now.file.Classes[old.Parent]; ok && old.Parent != name && old.Parent == class.Parent {
			if oldParent, ok := a.file.Classes[old.Parent]; ok {
				for _, change := range memberChanges(oldParent, parent) {
					inherited[change] = true
				}
			}
		}
		own := slices.DeleteFunc(memberChanges(old, class), func(change string) bool { return inherited[change] })
		for _, change := range append(classChanges(old, class), own...) {
			breaks = append(breaks, Break{name, change})
		}
	}
	return breaks
}

// A changeList gathers the descriptions of breaking changes.
type changeList []string

func (l *changeList) add(broken bool, format string, args ...any) {
	if broken {
		*l = append(*l, fmt.Sprintf(format, args...))
	}
}

func classChanges(old, now abiClass) (l changeList) {
	if old.Interface != now.Interface {
		return changeList{"it changed between class and interface"}
	}
	l.add(old.Parent != now.Parent, "its parent changed from %q to %q", old.Parent, now.Parent)
	l.add(now.Final && !old.Final, "it was made final")
	l.add(now.Abstract && !old.Abstract, "it was made abstract")
	return l
}

// memberChanges compares what subclasses inherit.
func memberChanges(old, now abiClass) (l changeList) {
	for _, name := range old.Interfaces {
		l.add(!slices.Contains(now.Interfaces, name), "interface %q is no longer adopted", name)
	}
	for _, name := range sortedKeys(old.Properties, now.Properties) {
		was, had := old.Properties[name]
		p, has := now.Properties[name]
		switch {
		case !has:
			l.add(true, "property %q was removed", name)
		case !had:
			l.add(p.Required, "property %q is new and required", name)
		default:
			l.property(name, was, p)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(old.State)) {
		was, is := old.State[name], now.State[name]
		converted := slices.Contains(now.Converts[name], was) || slices.Contains(now.Converts[name], "any")
		l.add(is == "" && !converted, "state %q was removed, with no conversion", name)
		l.add(is != "" && is != was && !converted, "state %q changed from %s to %s, with no conversion", name, was, is)
	}
	l.methods("method", old.Methods, now.Methods)
	l.methods("class method", old.ClassMethods, now.ClassMethods)
	return l
}

func (l *changeList) property(name string, old, now abiProperty) {
	if old.Type != now.Type {
		l.add(true, "property %q changed from %s to %s", name, old.Type, now.Type)
		return
	}
	l.add(now.Required && !old.Required, "property %q became required", name)
	l.add(now.ReadOnly && !old.ReadOnly, "property %q became read-only", name)
	l.add(old.Live && !now.Live && !now.ReadOnly, "property %q can no longer be set after realize", name)
	l.add(old.Enum == nil && now.Enum != nil, "property %q was limited to an enum", name)
	for _, value := range old.Enum {
		l.add(now.Enum != nil && !slices.Contains(now.Enum, value), "property %q lost the value %q", name, value)
	}
}

func (l *changeList) methods(sort string, old, now map[string]abiMethod) {
	// A subclass elsewhere must supply what is required and not implemented.
	owed := func(m abiMethod) bool { return m.Required && !m.Implemented }
	for _, name := range sortedKeys(old, now) {
		was, m := old[name], now[name]
		switch {
		case was.Type == "": // absent, or a reserved slot
			l.add(owed(m), "%s %q is new and required", sort, name)
		case m.Type == "":
			l.add(true, "%s %q was removed", sort, name)
		case m.Type != was.Type:
			l.add(true, "%s %q changed from %s to %s", sort, name, was.Type, m.Type)
		default:
			l.add(was.Implemented && !m.Implemented, "%s %q is no longer implemented", sort, name)
			l.add(owed(m) && !was.Required && !was.Implemented, "%s %q became required", sort, name)
			l.add(was.Remote && !m.Remote, "%s %q is no longer remote", sort, name)
		}
	}
}

// sortedKeys returns the keys that are in either map.
func sortedKeys[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}
