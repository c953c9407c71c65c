package kin

import (
	"context"
	"reflect"
	"slices"

	"github.com/kin/kin/internal/snapshot"
)

// The last step of a load writes into objects that are in service. All that can be
// checked beforehand has been; what fails now is undone before the gates open.

// A restore is what a load does to one object that stays.
type restore struct {
	fields   []assignment // decoded already
	others   []stateValue // for conversions, and for a module to decode
	defaults []*stateField
	vars     []valueEdit

	undo []func(context.Context) error
}

type assignment struct {
	field *stateField
	value reflect.Value
}

// prepare checks and decodes what the snapshot has for an object that stays.
func (l *loader) prepare(ctx context.Context, o *Object, saved *snapshot.Object) error {
	if class := o.Class().name; saved.Class != class {
		return differentTree("its %s is a %.128q, not a %q", Path(o), saved.Class, class)
	}
	differing, err := o.differsInFixed(ctx, saved)
	if err != nil {
		return err
	}
	if differing != "" {
		return differentTree("its %s has another %q", Path(o), differing)
	}
	r := &restore{defaults: slices.DeleteFunc(slices.Clone(o.shape().props.state), func(f *stateField) bool { return f.Secret })}
	l.restores[o] = r
	if r.vars, err = o.savedAddresses(ctx, saved); err != nil {
		return err
	}
	if r.vars != nil {
		l.moves = append(l.moves, &move{device: o})
	}
	for _, v := range stateIn(saved) {
		f, _, err := o.Class().fitState(v.name, v.spelling)
		if err != nil {
			return o.phaseError("load", err)
		}
		r.defaults = without(r.defaults, f)
		if f == nil || f.remote != nil || f.codec.HasSecret() { // which decoding takes from the field
			r.others = append(r.others, v)
			continue
		}
		value, err := f.decode(o, v.data)
		if err != nil {
			return o.phaseError("load", stateError(f.Name, err))
		}
		r.fields = append(r.fields, assignment{f, value})
	}
	return r.prepareSettings(ctx, l.Change, o, saved)
}

// prepareSettings notes the live values of Vars, and stages the others in c. If c is
// nil, o is new and unseen, and they are set at once.
func (r *restore) prepareSettings(ctx context.Context, c *Change, o *Object, saved *snapshot.Object) error {
	for _, e := range saved.Entries {
		if e.Kind != snapshot.Live {
			continue
		}
		p, v, err := o.decodeSetting(ctx, e)
		switch {
		case err != nil:
		case !v.IsValid():
			if p.kind == VarProperty && c != nil { // it may yet change before the pause
				v, err = snapshot.Decode(e.Data, p.Type, func() (reflect.Value, error) { return p.load(o) })
				r.vars = append(r.vars, valueEdit{o, p, v})
			}
		case c == nil:
			err = o.await(ctx, func(context.Context) error { return o.set(p.Name, v.Interface(), nil) })
		case p.kind == VarProperty:
			if p.constrained() && !v.IsZero() {
				err = o.propertyError(p.Name, o.await(ctx, func(context.Context) error { return p.checkValue(v) }))
			}
			r.vars = append(r.vars, valueEdit{o, p, v})
		default:
			err = c.Set(o, p.Name, v.Interface())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// restoreAll is the last step. The new objects are realized, and have their state.
func (l *loader) restoreAll(ctx context.Context) error {
	var arrived []*Object
	q, err := l.claimLull(ctx, func() []*Object {
		arrived = slices.DeleteFunc(slices.Clone(l.arriving), func(o *Object) bool { return !l.isArriving(o) })
		return slices.DeleteFunc(l.present(), l.isLeaving)
	})
	if err != nil {
		return err
	}
	var notices []func()
	defer func() {
		q.end()
		l.top.report(l.top.notify(ctx, notices))
	}()
	if err := l.checkOutcome(ctx, q.members, arrived); err != nil {
		return err
	}
	if err := q.begin(ctx, nil); err != nil {
		return err
	}
	members := slices.DeleteFunc(slices.Clone(q.members), func(o *Object) bool { return l.restores[o] == nil })
	for _, o := range members {
		notices = append(notices, l.restores[o].holdObservers(o)...)
	}
	err = l.apply(ctx, q, members)
	if l.restored = err == nil; !l.restored {
		return join(err, l.undo(context.WithoutCancel(ctx), q))
	}
	return nil
}

// checkOutcome makes sure that the tree is to be the snapshot's, now that hooks have
// added their children, and gives the new objects the live values that they lack.
func (l *loader) checkOutcome(ctx context.Context, staying, arrived []*Object) error {
	found := map[string]bool{}
	for _, o := range staying {
		if l.restores[o] == nil && !o.isScaffold() {
			return o.errorf(ErrBusy, "it was added during the load")
		}
		if err := o.checkPausable(); err != nil {
			return err
		}
		found[Path(o)] = true
	}
	for _, o := range arrived {
		saved := l.byPath[Path(o)]
		if saved == nil && o.isScaffold() {
			continue
		}
		if saved == nil || saved.Class != o.Class().name {
			return differentTree("it has no %s of class %q", Path(o), o.Class().name)
		}
		if err := join(new(restore).prepareSettings(ctx, nil, o, saved), l.placePart(ctx, o, saved)); err != nil {
			return err
		}
		found[saved.Path] = true
	}
	for _, saved := range l.file.Objects {
		if !found[saved.Path] {
			return differentTree("this one has no %.256q", saved.Path)
		}
	}
	return nil
}

// holdObservers keeps the observers of o's Vars from hearing of a load until it is
// over, and returns the calls that tell them.
func (r *restore) holdObservers(o *Object) (notices []func()) {
	for _, f := range o.shape().props.state {
		notices = f.prop.holdObservers(o, notices)
	}
	for _, v := range r.vars {
		notices = v.prop.holdObservers(o, notices)
	}
	return notices
}

// apply gives all the objects their values, and then runs their hooks.
func (l *loader) apply(ctx context.Context, q *lull, members []*Object) error {
	for _, o := range members {
		r := l.restores[o]
		r.setVars()
		if !o.hasState() && r.others == nil {
			continue
		}
		if err := protect(func() error { return r.keepOld(ctx, o) }); err != nil {
			return o.phaseError("load", err)
		}
		if err := q.run(ctx, o, "load", func(ctx context.Context) error { return r.setState(ctx, o) }); err != nil {
			return err
		}
	}
	if err := l.rejoin(ctx, q); err != nil {
		return err
	}
	for _, o := range members {
		hooks := o.shape().afterLoad
		if hooks == nil {
			continue
		}
		run := func(ctx context.Context) error { return o.runHooks(ctx, hooks) }
		l.hooked = append(l.hooked, o)
		if err := q.run(ctx, o, "after loading its state", run); err != nil {
			return err
		}
	}
	return nil
}

func (r *restore) setVars() {
	for _, v := range r.vars {
		old, _ := v.prop.load(v.o) // a Var's cannot fail
		r.undo = append(r.undo, func(context.Context) error { return v.prop.store(v.o, old) })
		v.prop.field.store(v.prop.at(v.o), v.value)
	}
}

// keepOld notes how to put o's state back. A field that is given a new value leaves the
// old one untouched, so that needs no deep copy.
func (r *restore) keepOld(ctx context.Context, o *Object) error {
	for _, f := range o.shape().props.state {
		if f.remote != nil || f.Secret {
			old, err := f.copy(ctx, o)
			if err != nil {
				return err
			}
			r.undo = append(r.undo, func(ctx context.Context) error { return f.assign(ctx, o, old) })
			continue
		}
		field, err := f.peek(o)
		if err != nil {
			return stateError(f.Name, err)
		}
		old := reflect.New(field.Type()).Elem()
		old.Set(field)
		r.undo = append(r.undo, func(context.Context) error { return f.store(o, old) })
	}
	return nil
}

func (r *restore) setState(ctx context.Context, o *Object) error {
	for _, f := range r.defaults {
		if err := f.reset(ctx, o); err != nil {
			return stateError(f.Name, err)
		}
	}
	for _, a := range r.fields {
		if err := a.field.store(o, a.value); err != nil {
			return stateError(a.field.Name, err)
		}
	}
	_, err := o.inherit(ctx, r.others)
	return err
}

// reset gives f its default. A map that a hook has made stays a map, as the code expects one.
func (f *stateField) reset(ctx context.Context, o *Object) error {
	if f.remote != nil {
		return f.remote.Decode(ctx, o, nil)
	}
	v := f.prop.initial()
	if now, err := f.peek(o); err == nil && v.Kind() == reflect.Map && v.IsNil() && !now.IsNil() {
		v = reflect.MakeMap(v.Type())
	}
	return f.store(o, v)
}

// undo puts the old values back, and lets the hooks that have seen the new ones see those.
func (l *loader) undo(ctx context.Context, q *lull) (err error) {
	for o, r := range l.restores {
		for _, undo := range r.undo {
			err = join(err, o.phaseError("undo the load", protect(func() error { return undo(ctx) })))
		}
	}
	l.endMoves(false)
	for _, o := range l.hooked {
		err = join(err, q.run(ctx, o, "undo the load", func(ctx context.Context) error { return o.runHooks(ctx, o.shape().afterLoad) }))
	}
	return err
}

// takeBack undoes the last step, if another change has made the commit fail after it.
func (l *loader) takeBack(ctx context.Context, top *Object) error {
	c := &Change{top: top}
	c.lastStep = func(ctx context.Context) error {
		q, err := c.claimLull(ctx, l.present)
		if err != nil {
			return err
		}
		defer q.end()
		if err := q.begin(ctx, nil); err != nil {
			return err
		}
		return l.undo(ctx, q)
	}
	return top.phaseError("the load could not be undone", c.Commit(ctx))
}
