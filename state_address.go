package kin

import (
	"context"
	"slices"

	"github.com/kin/kin/internal/snapshot"
	"github.com/kin/kin/visit"
)

// A bus may have assigned a device another address than in the process that saved
// it. The guest knows only the saved one, so a load moves the device there: it frees
// the addresses before anything is built, and asks the bus again in its last step.

// A move is that of one device.
type move struct {
	device *Object
	end    func(moved bool) // nil unless its addresses are vacated
}

// mayBeAddress reports whether p is an integer that only its creator and its hooks can set.
func (p *property) mayBeAddress() bool {
	if p.kind != VarProperty || !p.fixed || p.readOnly || p.Secret || p.state != nil {
		return false
	}
	t := p.Type
	if t.Kind() == visit.KindOptional {
		t = t.Elem()
	}
	return t.Kind() == visit.KindInt || t.Kind() == visit.KindUint
}

// isAddress reports whether p is where the bus of o keeps an address of it.
func (o *Object) isAddress(p *property) bool {
	return buses != nil && p.mayBeAddress() && busOf(o) != nil && buses.HasAddresses(o)
}

// savedAddresses returns the edits that give o the addresses that it was saved with.
func (o *Object) savedAddresses(ctx context.Context, saved *snapshot.Object) (edits []valueEdit, err error) {
	for _, e := range saved.Entries {
		p := o.declared(e.Name)
		if e.Kind != snapshot.Fixed || p == nil || !o.isAddress(p) && !(o.state() == Created && p.mayBeAddress()) {
			continue
		}
		v, err := snapshot.Decode(e.Data, p.Type, nil)
		if err == nil && p.constrained() && !v.IsZero() {
			err = o.await(ctx, func(context.Context) error { return p.checkValue(v) })
		}
		if err != nil {
			return nil, o.propertyError(p.Name, err)
		}
		if now, _ := p.load(o); !p.Type.Equal(now, v) { // a Var's load cannot fail
			edits = append(edits, valueEdit{o, p, v})
		}
	}
	return edits, nil
}

// placePart gives the saved addresses to a part of a plugged object that is created again.
func (l *loader) placePart(ctx context.Context, o *Object, saved *snapshot.Object) error {
	edits, err := o.savedAddresses(ctx, saved)
	if edits == nil {
		return err
	}
	(&restore{vars: edits}).setVars()
	if o.state() == Created {
		return nil
	}
	l.moves = append(l.moves, &move{device: o}) // a hook has added it, and it is on its bus already
	return l.vacate()
}

func (l *loader) vacate() (err error) {
	for _, m := range l.moves {
		if m.end == nil && err == nil {
			m.end, err = buses.Vacate(m.device)
		}
	}
	return err
}

// rejoin asks the buses for the addresses that the devices have now.
func (l *loader) rejoin(ctx context.Context, q *lull) error {
	for _, m := range l.moves {
		join := func(ctx context.Context) error { return buses.Join(ctx, m.device, busOf(m.device)) }
		if err := q.run(ctx, m.device, "move to its saved address", join); err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) endMoves(moved bool) {
	for _, m := range slices.Backward(l.moves) {
		if m.end != nil {
			m.end(moved)
		}
	}
	l.moves = nil
}
