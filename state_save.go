package kin

import (
	"context"
	"fmt"
	"io"
	"reflect"
	"slices"

	"github.com/kin/kin/internal/graph"
	"github.com/kin/kin/internal/snapshot"
	"github.com/kin/kin/visit"
)

// A save is a Change without edits, so that Close can cancel it. It pauses the
// objects, makes them quiet, and streams their fields from where they lie.

// SetPlugged says whether o was added to a running tree at somebody's wish, as
// QMP's device_add and object-add do, and not by the program or a document. A
// snapshot holds all that it takes to create such an object again. Successors keep the mark.
func SetPlugged(obj Instance, plugged bool) {
	handle(obj).mustBeReal("mark an object as plugged in")
	if o := handle(obj); plugged {
		o.flags.Or(flagPlugged)
	} else {
		o.flags.And(^uint32(flagPlugged))
	}
}

// Plugged reports what [SetPlugged] said of o.
func Plugged(o Instance) bool {
	handle(o).mustBeReal("ask whether an object is plugged in")
	return o.object().has(flagPlugged)
}

// scope returns the objects of a snapshot of top, each once. It needs treeMu.
func (top *Object) scope() (members []*Object) {
	for _, o := range top.withPlugged() {
		members = slices.AppendSeq(members, o.descent())
	}
	mark := graph.NewWalk()
	return slices.DeleteFunc(members, func(o *Object) bool { return !o.node.Load().mark.Visit(mark) })
}

// isScaffold reports whether o only gives others a place, so that snapshots pass over it.
func (o *Object) isScaffold() bool {
	return o.Class() == containerClass() && !o.has(flagPlugged) && len(o.allProperties()) == len(o.shape().props.order)
}

// SaveState writes a snapshot of top, its descendants and the objects that are plugged
// into them: their state and the values of their live properties, but no secret.
//
// The objects are paused meanwhile, and callers of those with state wait in [Link.Use].
// If the calls in flight do not end within [Deadlines].Quiet, the error is [ErrInUse].
// The state is not copied on its way to w, so a write that blocks holds them all up.
func SaveState(ctx context.Context, top Instance, w io.Writer) error {
	o := handle(top)
	if o.peer() != nil {
		return notInModule("save state")
	}
	ctx = outlastRun(ctx)
	resume, err := o.pause(ctx, nil)
	if err != nil {
		return err
	}
	c := &Change{top: o}
	c.lastStep = func(ctx context.Context) error { return c.save(ctx, w) }
	return join(c.Commit(ctx), resume(ctx))
}

func (c *Change) save(ctx context.Context, w io.Writer) error {
	var members []*Object
	q, err := c.claimLull(ctx, func() []*Object {
		members = c.top.scope()
		return members
	})
	if err != nil {
		return err
	}
	defer q.end()
	if !c.top.inPlace() {
		return c.top.errorf(ErrState, "it is not in service")
	}
	members = slices.DeleteFunc(members, (*Object).isScaffold)
	described := make([]snapshot.Object, len(members))
	for i, o := range members {
		described[i] = snapshot.Object{Path: Path(o), Class: o.Class().name, Plugged: o.has(flagPlugged)}
		if err := o.checkPausable(); err != nil {
			return err
		}
		// A getter has no context with which to pass the gates.
		if described[i].Entries, err = o.settings(ctx, true); err != nil {
			return err
		}
	}
	err = q.begin(ctx, func(o *Object) error {
		return q.run(ctx, o, "before saving", func(ctx context.Context) error { return o.runHooks(ctx, o.shape().beforeSave) })
	})
	if err != nil {
		return err
	}
	file := snapshot.NewWriter(ctx, w, Path(c.top), len(members))
	for i, o := range members {
		if err := o.writeTo(ctx, file, described[i]); err != nil {
			return err
		}
	}
	return file.Close()
}

func (o *Object) writeTo(ctx context.Context, file *snapshot.Writer, described snapshot.Object) error {
	stored, err := o.settings(ctx, false)
	if err != nil {
		return err
	}
	described.Entries = append(described.Entries, stored...)
	file.Begin(described)
	defer file.End()
	for _, f := range o.shape().props.state {
		if f.Secret {
			continue
		}
		err := file.Entry(snapshot.Entry{Kind: snapshot.State, Name: f.Name, Type: f.Type}, func(w io.Writer) error {
			return protect(func() error { return f.encode(ctx, o, w, snapshot.WithoutSecrets) })
		})
		if err != nil {
			return o.phaseError("save", stateError(f.Name, err))
		}
	}
	return nil
}

// checkPausable refuses an object whose state could change while it is saved or loaded.
func (o *Object) checkPausable() error {
	s := o.shape()
	if o.hasState() && o.state() != Realized {
		return o.errorf(ErrState, "it has state, but is %v", o.state())
	}
	if len(s.pause) > 0 || !slices.ContainsFunc(s.props.state, (*stateField).isBare) {
		return nil
	}
	for _, t := range o.life().running() {
		if !t.pausable {
			return o.errorf(ErrState, "it has state in ordinary fields, and nothing can pause %v; start that with kin.GoPausable, or give the class an OnPause hook", t.goroutine)
		}
	}
	return nil
}

// settingKind returns what a snapshot of o has for a property, if anything. The fixed
// values are those that a load needs: to create o again, or to see that its state fits.
func (o *Object) settingKind(p *property) (kind snapshot.Kind, saved bool) {
	switch {
	case p.state != nil && p.state.Secret && !p.readOnly:
		return snapshot.Withheld, o.has(flagPlugged)
	case p.readOnly || p.state != nil || !p.holdsValue() && (p.kind != LinkProperty || !p.slotted()):
		return 0, false
	case p.Secret:
		return snapshot.Withheld, o.has(flagPlugged)
	case !p.fixed:
		return snapshot.Live, true
	case o.has(flagPlugged), o.isAddress(p):
		return snapshot.Fixed, true
	}
	return snapshot.Fixed, o.hasState() && p.Type != nil && slices.Contains([]visit.Kind{visit.KindSize, visit.KindInt, visit.KindUint}, p.Type.Kind())
}

// settings encodes those of o's properties that are computed, or those that are not.
func (o *Object) settings(ctx context.Context, computed bool) (entries []snapshot.Entry, err error) {
	for _, p := range o.allProperties() {
		kind, saved := o.settingKind(p)
		if !saved || computed != (p.computed != nil) {
			continue
		}
		e, saved, err := o.setting(ctx, p, kind)
		if err != nil {
			return nil, err
		}
		if saved {
			entries = append(entries, e)
		}
	}
	return entries, nil
}

var pathsCodec, _ = visit.TypeOf(reflect.TypeFor[[]string]())

// setting encodes one property, unless it turns out that there is nothing to say of it.
func (o *Object) setting(ctx context.Context, p *property, kind snapshot.Kind) (e snapshot.Entry, saved bool, err error) {
	e = snapshot.Entry{Kind: kind, Name: p.Name}
	if p.slotted() {
		s := fieldAt[slot](p.at(o))
		targets := s.snapshot()
		treeMu.Lock()
		inline := slices.ContainsFunc(targets, s.owns)
		treeMu.Unlock()
		e.Type = snapshot.LinkType
		e.Data, err = snapshot.Marshal(pathsCodec, reflect.ValueOf(pathsOf(targets)), snapshot.WithoutSecrets)
		return e, !inline, err
	}
	v, err := o.loadInTime(ctx, p)
	switch {
	case err != nil:
	case kind == snapshot.Withheld:
		return e, !p.Type.Equal(v, p.initial()), nil
	default:
		if e.Type, err = snapshot.Spell(p.Type); err != nil {
			return e, false, nil // no file could hold its values
		}
		e.Data, err = snapshot.Marshal(p.Type, v, snapshot.WithoutSecrets)
	}
	if err != nil {
		err = o.propertyError(p.Name, fmt.Errorf("it cannot be saved: %w", p.discreet(err)))
	}
	return e, true, err
}

// loadInTime is load, with the deadline for hooks if there is a getter.
func (o *Object) loadInTime(ctx context.Context, p *property) (reflect.Value, error) {
	if p.computed == nil {
		return p.load(o)
	}
	var v reflect.Value
	if err := o.await(ctx, func(context.Context) (err error) { v, err = p.load(o); return err }); err != nil {
		return reflect.Value{}, err
	}
	return v, nil
}
