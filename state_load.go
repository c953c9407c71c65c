package kin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"reflect"
	"slices"

	"github.com/kin/kin/internal/graph"
	"github.com/kin/kin/internal/snapshot"
)

// A load is a Change. This file stages its edits: the plugged objects that come and
// go, the links, and the values with setters. Its last step, which puts the state and
// the other values into the objects that stay, is in state_restore.go.

// A loader loads one file.
type loader struct {
	*Change
	file    *snapshot.File
	byPath  map[string]*snapshot.Object
	created map[string]*Object // by path
	gone    map[*Object]bool   // the plugged objects that are removed or replaced

	restores map[*Object]*restore // of the objects that stay
	hooked   []*Object            // whose after-load hooks have run
	moves    []*move
	restored bool
}

// LoadState restores a snapshot that [SaveState] made of o, or of something below it,
// in this process or another. It creates the plugged objects that the tree lacks, and
// removes those that the snapshot lacks. Secrets keep their values.
//
// It reads all of r first, and then pauses the objects as SaveState does. If the
// snapshot is damaged or is that of a different tree, or a hook fails, nothing changes.
func LoadState(ctx context.Context, obj Instance, r io.Reader) error {
	o := handle(obj)
	if o.peer() != nil {
		return notInModule("load state")
	}
	ctx = outlastRun(ctx)
	file, err := snapshot.Read(ctx, r)
	if err != nil {
		return err
	}
	treeMu.Lock()
	top := o.root().descend(file.Top)
	treeMu.Unlock()
	if top == nil || !graph.Within(file.Top, Path(o)) {
		return differentTree("it was saved from %.256q, which is no object in %s", file.Top, Path(o))
	}
	l := &loader{
		Change: &Change{top: top, loads: true, legacies: map[string]*legacy{}}, file: file,
		byPath: map[string]*snapshot.Object{}, created: map[string]*Object{}, gone: map[*Object]bool{}, restores: map[*Object]*restore{},
	}
	defer l.Discard()
	var plugged []string
	for i, saved := range file.Objects {
		l.byPath[saved.Path] = &file.Objects[i]
		if saved.Plugged {
			plugged = append(plugged, saved.Path)
		}
	}
	if err := protect(func() error { return l.stage(ctx) }); err != nil {
		return err
	}
	resume, err := top.pause(ctx, plugged)
	if err != nil {
		return err
	}
	l.lastStep = l.restoreAll
	if err = l.vacate(); err == nil {
		err = l.Commit(ctx)
	}
	if l.restored && !l.Committed() {
		err = join(err, l.takeBack(context.WithoutCancel(ctx), top))
	}
	l.endMoves(l.Committed())
	return join(err, resume(ctx))
}

func differentTree(format string, args ...any) error {
	return errorf(ErrType, "the state is that of a different tree: "+format, args...)
}

// present returns the objects that the snapshot speaks for: those that a save would
// list now, and the plugged ones at the file's paths. It needs treeMu.
func (l *loader) present() []*Object {
	members, listed := l.top.scope(), map[*Object]bool{}
	for _, o := range members {
		listed[o] = true
	}
	for _, saved := range l.file.Objects {
		if o := l.top.root().descend(saved.Path); saved.Plugged && o != nil && !listed[o] && o.has(flagPlugged) {
			for _, member := range o.subtree() {
				listed[member], members = true, append(members, member)
			}
		}
	}
	return members
}

// goes reports whether o is, or is part of, a plugged object that goes.
func (l *loader) goes(o *Object) bool {
	for ; o != nil; o = o.where().parent {
		if l.gone[o] {
			return true
		}
	}
	return false
}

func (l *loader) stage(ctx context.Context) error {
	treeMu.Lock()
	members := l.present()
	treeMu.Unlock()
	if err := l.chooseGone(ctx, members); err != nil {
		return err
	}
	staying := map[string]*Object{}
	for _, o := range members {
		switch saved := l.byPath[Path(o)]; {
		case l.gone[o]:
			if err := l.Remove(o); err != nil {
				return err
			}
		case l.goes(o), saved == nil && o.isScaffold():
		case saved == nil:
			return differentTree("it has no %s", Path(o))
		default:
			staying[saved.Path] = o
		}
	}
	for i, saved := range l.file.Objects {
		if staying[saved.Path] == nil {
			if err := l.expect(ctx, &l.file.Objects[i]); err != nil {
				return err
			}
		}
	}
	for i, saved := range l.file.Objects { // now that links can lead to all that is new
		var err error
		if o := staying[saved.Path]; o != nil {
			err = l.prepare(ctx, o, &l.file.Objects[i])
		} else if o := l.created[saved.Path]; o != nil {
			err = l.configure(ctx, o, &l.file.Objects[i])
		} else if part := l.find(saved.Path); part != nil {
			err = l.placePart(ctx, part, &l.file.Objects[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// chooseGone finds the plugged objects that are not as the snapshot has them.
func (l *loader) chooseGone(ctx context.Context, members []*Object) error {
	for _, o := range members {
		if !o.has(flagPlugged) || o == l.top {
			continue
		}
		saved := l.byPath[Path(o)]
		if saved == nil || saved.Class != o.Class().name {
			l.gone[o] = true
			continue
		}
		differing, err := o.differsInFixed(ctx, saved)
		if err != nil {
			return err
		}
		l.gone[o] = differing != ""
	}
	treeMu.Lock()
	defer treeMu.Unlock()
	for _, o := range inOrder(members, func(*Object) bool { return true }) {
		for _, s := range o.node.Load().slots {
			if s.prop.fixed && o.has(flagPlugged) && o != l.top && slices.ContainsFunc(s.current(), l.goes) {
				l.gone[o] = true
			}
		}
	}
	return nil
}

// differsInFixed returns the name of a fixed property whose value is not the saved one, or "".
// Addresses do not count, since a load moves the device.
func (o *Object) differsInFixed(ctx context.Context, saved *snapshot.Object) (string, error) {
	for _, e := range saved.Entries {
		p := o.declared(e.Name)
		if e.Kind != snapshot.Fixed || p == nil || o.isAddress(p) {
			continue
		}
		same, err := o.hasSetting(ctx, p, e)
		if err != nil || !same {
			return e.Name, err
		}
	}
	return "", nil
}

func (o *Object) hasSetting(ctx context.Context, p *property, e snapshot.Entry) (bool, error) {
	if !p.holdsValue() && !p.slotted() {
		return false, nil
	}
	now, _, err := o.setting(ctx, p, e.Kind)
	return bytes.Equal(now.Data, e.Data), err
}

// expect prepares for a saved object that the tree lacks: a plugged one, or a part of that.
func (l *loader) expect(ctx context.Context, saved *snapshot.Object) error {
	if saved.Path != path.Clean(saved.Path) || !path.IsAbs(saved.Path) || saved.Path == "/" {
		return differentTree("this one has no %.256q", saved.Path)
	}
	inCreated := false
	for dir := path.Dir(saved.Path); dir != "/" && !inCreated; dir = path.Dir(dir) {
		inCreated = l.created[dir] != nil && l.created[dir].has(flagPlugged)
	}
	if !saved.Plugged && !inCreated {
		return differentTree("this one has no %.256q", saved.Path)
	}
	class, err := Find(ctx, saved.Class)
	if err != nil {
		return fmt.Errorf("%.256q: %w", saved.Path, err)
	}
	left := &legacy{class: saved.Class, values: stateIn(saved)}
	if err := class.checkFit(left.values); err != nil {
		return fmt.Errorf("%.256q: %w", saved.Path, err)
	}
	l.legacies[saved.Path] = left
	if !saved.Plugged { // its parent makes it
		return nil
	}
	if !class.UserCreatable() {
		return errorf(ErrType, "%.256q: class %q is not user-creatable", saved.Path, class.name)
	}
	o, err := class.New()
	if err != nil {
		return err
	}
	SetPlugged(o, true)
	return l.put(saved.Path, o)
}

// put stages a new object, and the containers above it that the tree lacks.
func (l *loader) put(at string, o *Object) error {
	dir, name := path.Dir(at), path.Base(at)
	parent := l.find(dir)
	if parent == nil {
		parent = &New[Container]().Object
		if err := l.put(dir, parent); err != nil {
			o.Release()
			return err
		}
	}
	l.created[at] = o
	return l.Add(parent, name, o)
}

// find returns the object that will be at a path, as far as it exists yet.
func (l *loader) find(at string) *Object {
	if at == "/" {
		return l.top.root()
	}
	if o := l.created[at]; o != nil {
		return o
	}
	if parent := l.find(path.Dir(at)); parent != nil {
		if o := ChildOf(parent, path.Base(at)); o != nil && !l.gone[o] {
			return o
		}
	}
	return nil
}

func stateIn(saved *snapshot.Object) (values []stateValue) {
	for _, e := range saved.Entries {
		if e.Kind == snapshot.State {
			values = append(values, stateValue{name: e.Name, spelling: e.Type, data: e.Data})
		}
	}
	return values
}

// configure gives a plugged object that is created again its properties.
func (l *loader) configure(ctx context.Context, o *Object, saved *snapshot.Object) error {
	for _, e := range saved.Entries {
		if e.Kind == snapshot.Withheld {
			return o.propertyError(e.Name, errors.New("it is a secret, which no snapshot holds; add the object before loading"))
		}
		if e.Kind == snapshot.State || e.Kind == snapshot.Live && o.declared(e.Name) == nil { // a hook adds it
			continue
		}
		p, value, err := o.decodeSetting(ctx, e)
		if err == nil && value.IsValid() {
			err = l.Set(o, p.Name, value.Interface())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// decodeSetting returns the value that e has for a property, or an invalid one if o has that already.
func (o *Object) decodeSetting(ctx context.Context, e snapshot.Entry) (p *property, v reflect.Value, err error) {
	p = o.declared(e.Name)
	if p == nil {
		return nil, v, o.noProperty(e.Name)
	}
	if err := p.settable(o); err != nil {
		return nil, v, o.propertyError(e.Name, err)
	}
	same, err := o.hasSetting(ctx, p, e)
	if err != nil || same && !(p.Required && o.state() == Created) {
		return p, v, err
	}
	switch {
	case p.slotted() && e.Type == snapshot.LinkType:
		v, err = snapshot.Decode(e.Data, pathsCodec, nil)
		if err == nil && !p.list {
			v = reflect.ValueOf(path.Join(v.Interface().([]string)...))
		}
	case p.holdsValue():
		v, err = snapshot.Decode(bytes.Clone(e.Data), p.Type, func() (reflect.Value, error) { return o.loadInTime(ctx, p) })
	default:
		err = errorf(ErrType, "the snapshot has a value for it, but it is a %v", p.kind)
	}
	return p, v, o.propertyError(e.Name, p.discreet(err))
}
