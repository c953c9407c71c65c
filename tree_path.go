package kin

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/kin/kin/internal/bridge"
	"github.com/kin/kin/internal/graph"
	"github.com/kin/kin/internal/spell"
)

// An absolute path is followed name by name from the root. A partial one is tried
// from every object that has its first name, which an index finds.

const (
	maxPath = 1 << 20 // bytes
	// maxPartialNames bounds the work of a path that is tried from many objects.
	maxPartialNames = 256
)

// Resolve returns the object at a path in the tree of from, borrowed. A path
// that starts with "/" is absolute. Any other is partial: it is tried from every
// object in the tree and must match once, or the error is [ErrAmbiguous] and
// lists the matches. Both kinds follow links and ignore empty names.
//
// An object that a [Change] has staged also sees, by absolute paths, the others
// that it has staged.
func Resolve(from Instance, path string) (*Object, error) {
	return handle(from).resolve(path, nil, nil)
}

// resolve prefers the matches of a partial path that wanted, if not nil, accepts.
func (o *Object) resolve(path string, view *Change, wanted func(*Class) bool) (*Object, error) {
	if p := o.peer(); p != nil {
		return o.resolveIn(p, path)
	}
	if len(path) > maxPath {
		return nil, errorf(ErrNoObject, "path is longer than %d bytes", maxPath)
	}
	var room [8]string
	root, names := o.root(), graph.AppendNames(room[:0], path)
	if view == nil && root != o {
		view = o.stagedIn()
	}
	step := graph.Step[*Object](func(o *Object, name string) *Object { return o.step(name, view, 0) })
	if strings.HasPrefix(path, "/") {
		found, stuck, name := step.Descend(root, names)
		if found == nil {
			return nil, errorf(ErrNoObject, "no object at %.256q: %s has no child or link %.128q%s",
				path, stuck.label(), name, spell.Hint(name, slices.Values(stuck.passableNames())))
		}
		return found, nil
	}
	if len(names) > maxPartialNames {
		return nil, errorf(ErrNoObject, "a partial path has at most %d names", maxPartialNames)
	}
	if len(names) == 0 {
		if NumChildren(root) == 0 {
			return root, nil
		}
		return nil, errorf(ErrAmbiguous, "the empty path matches every object")
	}
	matches := step.Search(root.holdersOfName(names[0]), names, func(o *Object) bool { return wanted == nil || wanted(o.Class()) })
	if len(matches) == 1 {
		return matches[0].End, nil
	}
	if len(matches) > 1 {
		var paths []string
		for _, m := range matches {
			paths = append(paths, strings.TrimSuffix(Path(m.Start), "/")+"/"+strings.Join(names, "/"))
		}
		slices.Sort(paths)
		return nil, errorf(ErrAmbiguous, "path %.256q is ambiguous: it matches %s", path, abridge(paths))
	}
	return nil, errorf(ErrNoObject, "no object at %.256q%s", path, root.hintName(names[0]))
}

func (o *Object) resolveIn(p peer, path string) (*Object, error) {
	found, err := p.Find(o, bridge.Resolved, path)
	if err != nil {
		return nil, err
	}
	return found[0], nil
}

func (o *Object) stagedIn() *Change {
	if n := o.node.Load(); n == nil || n.home.Load() != nil {
		return nil
	}
	treeMu.Lock()
	defer treeMu.Unlock()
	for ; o != nil; o = o.where().parent {
		if n := o.node.Load(); n != nil && n.stagedBy != nil {
			return n.stagedBy
		}
	}
	return nil
}

// step returns the object that one name leads to, or nil.
func (o *Object) step(name string, view *Change, aliases int) *Object {
	if n := o.node.Load(); view != nil && n != nil {
		treeMu.Lock()
		staged := n.staged.Get(name)
		ours := staged != nil && staged.node.Load().stagedBy == view
		treeMu.Unlock()
		if ours {
			return staged
		}
	}
	if child := o.child(name); child != nil {
		return child
	}
	p := o.declared(name)
	switch {
	case p == nil:
		return nil
	case p.onResolve != nil:
		return p.onResolve(o)
	case p.slotted():
		return fieldAt[slot](p.at(o)).one.Load()
	case p.kind == AliasProperty && aliases < maxAliases:
		for _, name := range graph.Split(p.alias) {
			if o = o.step(name, view, aliases+1); o == nil {
				break
			}
		}
		return o
	}
	return nil
}

// passable reports whether a path can go through p.
func (p *property) passable() bool {
	return p.onResolve != nil || p.target != nil && p.kind != ChildProperty && !p.list
}

func (o *Object) passableNames() []string {
	return slices.DeleteFunc(o.memberNames(), func(name string) bool {
		p := o.declared(name)
		return p != nil && p.target == nil
	})
}

// A pathIndex finds the objects that a partial path can start from. A root gets
// one when it is first needed. Removals leave stale entries, until there are
// enough to start afresh.
type pathIndex struct {
	holders     map[string][]*Object
	size, stale int
	epoch       uint64
}

// The index's methods, and rootIndex, need treeMu.

func (o *Object) rootIndex() *pathIndex {
	if x := o.node.Load().index; x != nil && x.holders != nil {
		return x
	}
	return nil
}

// drop ends the use of an index, which may be nil.
func (x *pathIndex) drop() {
	if x != nil {
		x.holders = nil
	}
}

func (x *pathIndex) add(name string, holder *Object) {
	x.holders[name] = append(x.holders[name], holder)
	x.size++
}

func (x *pathIndex) addSubtree(top *Object) {
	for _, o := range top.subtree() {
		o.node.Load().index = x
		if at := o.where(); o != top {
			x.add(at.name, at.parent)
		}
		for _, p := range o.allProperties() {
			if p.passable() {
				x.add(p.Name, o)
			}
		}
	}
}

// forget notes that a subtree has left.
func (x *pathIndex) forget(top *Object) {
	for _, o := range top.subtree() {
		o.node.Load().index = nil
		x.stale++
	}
	if x.stale > x.size/8+16 {
		x.drop()
	}
}

func (root *Object) holdersOfName(name string) []*Object {
	n := root.ensureNode()
	treeMu.Lock()
	defer treeMu.Unlock()
	if epoch := shapeEpoch.Load(); root.rootIndex() == nil || n.index.epoch != epoch {
		n.index.drop()
		n.index = &pathIndex{holders: map[string][]*Object{}, epoch: epoch}
		n.index.addSubtree(root)
	}
	mark := graph.NewWalk()
	holders := slices.DeleteFunc(n.index.holders[name], func(o *Object) bool {
		return !o.node.Load().mark.Visit(mark) || o.rootIndex() != n.index
	})
	if len(holders) > 0 {
		n.index.holders[name] = holders
	} else {
		delete(n.index.holders, name)
	}
	return slices.Clone(holders)
}

func (root *Object) hintName(name string) string {
	treeMu.Lock()
	var names []string
	if index := root.rootIndex(); index != nil && index.holders[name] == nil {
		names = slices.AppendSeq(names, maps.Keys(index.holders))
	}
	treeMu.Unlock()
	return spell.Hint(name, slices.Values(names))
}

// descend follows a canonical path from a root, and returns nil if it leads nowhere. It needs treeMu.
func (o *Object) descend(path string) *Object {
	for _, name := range graph.Split(path) {
		if o != nil {
			o = o.ensureNode().children.Get(name)
		}
	}
	return o
}

func comparePaths(a, b *Object) int { return cmp.Compare(Path(a), Path(b)) }
