package config

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/graph"
	"github.com/kin/kin/internal/spell"
)

// Links are resolved in the tree as it will be after the apply: the document's
// objects, and those running objects that no document created.

// maxSearch bounds the namesakes that the partial paths of one document try.
const maxSearch = 10_000_000

func (c *compiler) resolveLinks() {
	if c.exhausted() {
		return // objects are missing
	}
	for _, s := range c.specs {
		for i := range s.keys {
			k := &s.keys[i]
			if !k.given() || !isSlot(k.prop) {
				continue
			}
			paths := make([]string, 0, len(k.items))
			for j := range k.items {
				if t := c.resolveItem(s, k.prop, &k.items[j]); t.found() {
					paths = append(paths, t.path())
				}
			}
			k.value = paths
			c.dropDisabled(s, k)
		}
	}
}

func (c *compiler) resolveItem(s *spec, p *kin.Property, it *item) target {
	if it.found() || it.disabled || it.resolving || c.full() { // one that is still resolving has failed, or leads through itself
		return it.target
	}
	it.resolving = true
	t, err := c.resolve(it.link, p)
	if errors.Is(err, kin.ErrNoObject) {
		if path := c.disabledOn(it.link); path != "" {
			it.disabled, it.link = true, path
			return target{}
		}
	}
	if err == nil && t.class() != nil && !p.Accepts(t.class()) {
		err = kindf(kin.ErrType, "expected a %s, but %s is a %s", wanted(p), t.path(), t.class().Name())
	}
	if err != nil {
		c.add(it.pos, s.path, p.Name, err)
	} else {
		it.target = t
	}
	return it.target
}

func (c *compiler) resolve(path string, p *kin.Property) (target, error) {
	if s := c.index[path]; s != nil {
		return target{spec: s}, nil
	}
	names := graph.Split(path)
	var starts []target
	switch absolute := strings.HasPrefix(path, "/"); {
	case absolute && len(names) > 1 && "/"+names[0] == objectsPath:
		if s := c.index[objectsPath+"/"+names[1]]; s != nil {
			starts, names = []target{{spec: s}}, names[2:]
			break
		}
		fallthrough
	case absolute:
		starts = []target{{live: c.root}}
	case len(names) > 0:
		starts, names = c.objectsByName()[names[0]], names[1:]
		if c.searched += max(0, len(starts)-1); c.searched > maxSearch {
			return target{}, fmt.Errorf("%d objects could start the path %q, which takes too long to search; write an absolute one", len(starts), brief(path))
		}
	}
	matches := graph.Step[target](c.step).Search(starts, names, func(t target) bool { return t.class() == nil || p.Accepts(t.class()) })
	matches = slices.CompactFunc(matches, func(a, b graph.Match[target]) bool { return a.End == b.End })
	if len(matches) == 1 {
		return matches[0].End, nil
	}
	if len(matches) > 1 {
		var paths []string
		for _, m := range matches {
			paths = append(paths, m.End.path())
		}
		return target{}, kindf(kin.ErrAmbiguous, "path %q is ambiguous: it matches %s", brief(path), abridge(paths, ", "))
	}
	return target{}, kindf(kin.ErrNoObject, "no object at %q%s", brief(path), c.hintPath(path))
}

// step follows one name of a path.
func (c *compiler) step(from target, name string) target {
	if s := from.spec; s != nil {
		if s.class == nil {
			return from // its own problem is reported, and hides what it would hold
		}
		if child := c.index[s.path+"/"+name]; child != nil {
			return target{spec: child}
		}
		if k := s.key(name); k.given() && !k.prop.List && len(k.items) == 1 {
			return c.resolveItem(s, k.prop, &k.items[0])
		}
		if s.class.byName[name] != nil {
			return target{}
		}
	}
	o := from.object()
	if o == nil {
		return target{}
	}
	next := kin.ChildOf(o, name)
	if next == nil && c.classes.describe(o.Class()).byName[name] != nil {
		next, _ = kin.Resolve(o, kin.Path(o)+"/"+name)
	}
	if next == nil {
		return target{}
	}
	return c.future(next)
}

// future returns what will stand at the path of a running object.
func (c *compiler) future(o *kin.Object) target {
	path := kin.Path(o)
	if s := c.index[path]; s != nil {
		return target{spec: s}
	}
	if c.before.created(o, path) != nil {
		return target{}
	}
	return target{live: o}
}

func (c *compiler) objectsByName() map[string][]target {
	if c.byName != nil {
		return c.byName
	}
	c.byName = make(map[string][]target, len(c.specs))
	for _, s := range c.specs {
		c.byName[s.name] = append(c.byName[s.name], target{spec: s})
	}
	var addLive func(*kin.Object, string)
	addLive = func(parent *kin.Object, path string) {
		for _, o := range kin.ChildrenOf(parent) {
			name := kin.Name(o)
			if path := path + "/" + name; c.index[path] == nil && c.before.created(o, path) == nil {
				c.byName[name] = append(c.byName[name], target{live: o})
				addLive(o, path)
			}
		}
	}
	if c.root != nil {
		addLive(c.root, "")
	}
	return c.byName
}

// maxHints bounds the links that get a near match, as each costs a pass over all objects.
const maxHints = 20

func (c *compiler) hintPath(path string) string {
	if len(c.problems) >= maxHints && len(c.specs) > 1000 || c.full() {
		return ""
	}
	if !strings.HasPrefix(path, "/") {
		return spell.Hint(path, maps.Keys(c.objectsByName()))
	}
	// A shared start would make any two short names look alike.
	dir, name := path[:strings.LastIndex(path, "/")+1], path[strings.LastIndex(path, "/")+1:]
	near := spell.Nearest(name, func(yield func(string) bool) {
		for _, s := range c.specs {
			if s.path[:len(s.path)-len(s.name)] == dir && !yield(s.name) {
				return
			}
		}
	})
	if near != "" {
		return ` (did you mean "` + dir + near + `"?)`
	}
	if namesakes := c.objectsByName()[name]; len(namesakes) > 0 {
		return ` (did you mean "` + namesakes[0].path() + `"?)`
	}
	return ""
}

// A dependency is a spec that another must come after, and where the document says so.
type dependency struct {
	*spec
	at  position
	key string
}

// dependencies yields the children of s and the targets of its strong links. A
// child that uses its parent depends on that instead, or as well if it stands for a link.
func (s *spec) dependencies(yield func(dependency) bool) {
	if s.usesParent() && !yield(dependency{s.parent, s.pos, ""}) {
		return
	}
	for _, child := range s.children {
		drives := child.usesParent() && child.slot.Kind != kin.LinkProperty
		if !drives && !yield(dependency{child, child.pos, child.slot.Name}) {
			return
		}
	}
	for i := range s.keys {
		p := s.keys[i].prop
		for _, it := range s.keys[i].items {
			if it.spec != nil && !it.inline && !p.Weak && p.Kind != kin.AliasProperty && !yield(dependency{it.spec, it.pos, p.Name}) {
				return
			}
		}
	}
}

func (s *spec) usesParent() bool { return s.parent != nil && s.class != nil && s.class.usesParent }

// orderSpecs returns the specs, each after its dependencies, and reports the
// cycles that prevent that.
func (c *compiler) orderSpecs() []*spec {
	g := graph.Graph[*spec]{
		Mark: func(s *spec) *graph.Mark { return &s.mark },
		Edges: func(s *spec) iter.Seq[*spec] {
			return func(yield func(*spec) bool) { s.dependencies(func(d dependency) bool { return yield(d.spec) }) }
		},
	}
	return g.Order(c.specs, func(cycle []*spec) {
		if c.full() {
			return
		}
		var paths []string
		for _, member := range cycle {
			paths = append(paths, member.path)
		}
		last := cycle[len(cycle)-1]
		for d := range last.dependencies {
			if d.spec == cycle[0] {
				var advice string
				if last.parent == d.spec && last.usesParent() {
					advice = fmt.Sprintf(" (a %s has a link tagged parent, so it starts after its parent)", last.class.Name())
				}
				c.add(d.at, last.path, d.key, kindf(kin.ErrCycle, "cycle: %s -> %s%s", abridge(paths, " -> "), d.path, advice))
				break
			}
		}
	})
}
