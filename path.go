package kin

import (
	"slices"
	"strings"

	"github.com/kin/kin/internal/spell"
)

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

func splitPath(path string) []string {
	return strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
}

// resolve prefers the matches of a partial path that wanted, if not nil, accepts.
func (o *Object) resolve(path string, view *Change, wanted func(*Class) bool) (*Object, error) {
	if p := o.peer(); p != nil {
		return o.resolveIn(p, path)
	}
	if len(path) > maxPath {
		return nil, errorf(ErrNoObject, "path is longer than %d bytes", maxPath)
	}
	root, names := o.root(), splitPath(path)
	if view == nil && root != o {
		view = o.stagedIn()
	}
	if strings.HasPrefix(path, "/") {
		found, stuck, name := root.descend(names, view)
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
	var matches, starts []*Object
	var unwanted *Object
	for _, start := range root.holdersOfName(names[0]) {
		if found, _, _ := start.descend(names, view); found != nil && (wanted == nil || wanted(found.Class())) {
			matches, starts = append(matches, found), append(starts, start)
		} else if found != nil {
			unwanted = found
		}
	}
	switch {
	case len(matches) == 1:
		return matches[0], nil
	case len(matches) > 1:
		paths := pathsOf(starts)
		for i, p := range paths {
			paths[i] = strings.TrimSuffix(p, "/") + "/" + strings.Join(names, "/")
		}
		slices.Sort(paths)
		return nil, errorf(ErrAmbiguous, "path %.256q is ambiguous: it matches %s", path, abridge(paths))
	case unwanted != nil:
		return unwanted, nil // for the caller to refuse by its type
	}
	return nil, errorf(ErrNoObject, "no object at %.256q%s", path, root.hintName(names[0]))
}

func (o *Object) stagedIn() *Change {
	treeMu.Lock()
	defer treeMu.Unlock()
	for ; o != nil; o = o.where().parent {
		if n := o.node.Load(); n != nil && n.stagedBy != nil {
			return n.stagedBy
		}
	}
	return nil
}

// descend follows names from o, or says where it got stuck.
func (o *Object) descend(names []string, view *Change) (found, stuck *Object, name string) {
	for _, name := range names {
		next := o.step(name, view, 0)
		if next == nil {
			return nil, o, name
		}
		o = next
	}
	return o, nil, ""
}

// step returns the object that one name leads to, or nil.
func (o *Object) step(name string, view *Change, aliases int) *Object {
	if n := o.node.Load(); n != nil {
		treeMu.Lock()
		child := n.children[name]
		if staged := n.staged[name]; staged != nil && staged.node.Load().stagedBy == view {
			child = staged
		}
		treeMu.Unlock()
		if child != nil {
			return child
		}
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
		for _, name := range splitPath(p.alias) {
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
