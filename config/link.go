package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kin/kin"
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
		}
	}
}

func (c *compiler) resolveItem(s *spec, p *kin.Property, it *item) target {
	if it.found() || it.resolving || c.full() { // resolving: it has failed, or leads through itself
		return it.target
	}
	it.resolving = true
	t, err := c.resolve(it.link, p)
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
	names := strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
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
	var matches []target
	var unwanted target
	for _, t := range starts {
		for i := 0; i < len(names) && t.found(); i++ {
			t = c.step(t, names[i])
		}
		switch {
		case !t.found():
		case t.class() != nil && !p.Accepts(t.class()):
			unwanted = t
		case len(matches) == 0 || matches[0] != t:
			matches = append(matches, t)
		}
	}
	switch {
	case len(matches) == 1:
		return matches[0], nil
	case len(matches) > 1:
		var paths []string
		for _, t := range matches {
			paths = append(paths, t.path())
		}
		return target{}, kindf(kin.ErrAmbiguous, "path %q is ambiguous: it matches %s", brief(path), abridge(paths, ", "))
	case unwanted.found():
		return unwanted, nil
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

// The progress of orderSpecs through one spec.
const (
	unvisited = iota
	visiting
	visited
)

// orderSpecs returns the specs, each after its children and the targets of its
// strong links, and reports the cycles that prevent that.
func (c *compiler) orderSpecs() []*spec {
	order := make([]*spec, 0, len(c.specs))
	var trail []*spec
	var walk func(*spec)
	walk = func(s *spec) {
		s.visit, trail = visiting, append(trail, s)
		follow := func(next *spec, pos position, key string) {
			switch {
			case next == nil:
			case next.visit == unvisited:
				walk(next)
			case next.visit == visiting && !c.full():
				var paths []string
				for _, member := range trail[slices.Index(trail, next):] {
					paths = append(paths, member.path)
				}
				c.add(pos, s.path, key, kindf(kin.ErrCycle, "cycle: %s -> %s", abridge(paths, " -> "), next.path))
			}
		}
		for _, child := range s.children {
			follow(child, child.pos, child.slot.Name)
		}
		for i := range s.keys {
			for _, it := range s.keys[i].items {
				if p := s.keys[i].prop; !it.inline && !p.Weak && p.Kind != kin.AliasProperty {
					follow(it.spec, it.pos, p.Name)
				}
			}
		}
		s.visit, trail, order = visited, trail[:len(trail)-1], append(order, s)
	}
	for _, s := range c.specs {
		if s.visit == unvisited {
			walk(s)
		}
	}
	return order
}
