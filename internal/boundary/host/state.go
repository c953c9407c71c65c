package host

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/boundary"
	"github.com/kin/kin/internal/boundary/wire"
	"github.com/kin/kin/internal/bridge"
)

// A keeper reaches the state that the guest keeps for the objects of one class.
type keeper struct{ class }

func (k keeper) Field(name string, counter bool) bridge.RemoteState[*kin.Object] {
	return keptField{k, name, counter}
}

func (k keeper) Convert(ctx context.Context, o *kin.Object, index int, data []byte) error {
	return k.ask(ctx, wire.OpConvertState, o, index, func(e *wire.Encoder) error { e.PutBytes(data); return nil }, nil)
}

func (k keeper) RunHooks(ctx context.Context, o *kin.Object, phase bridge.Phase) error {
	if phase == bridge.Pause || phase == bridge.Resume { // nothing runs in a guest that has stopped
		return k.goDown(ctx, o, phase)
	}
	return k.goUp(ctx, o, phase, nil)
}

func (k keeper) ask(ctx context.Context, op wire.Op, o *kin.Object, member int, write func(*wire.Encoder) error, read func(*wire.Decoder) error) error {
	return k.about(boundary.Step(ctx), o, func(t turn, s *shadow) error {
		h := wire.Header{Op: op, Handle: s.handle, Class: uint32(k.index), Member: uint32(member), Lifetime: wire.LifetimeOf(ctx)}
		return t.ask(h, boundary.Limited, write, read)
	})
}

type keptField struct {
	keeper
	name    string
	counter bool
}

func (f keptField) Encode(ctx context.Context, o *kin.Object, w io.Writer, secrets bool) error {
	var data []byte
	err := f.ask(ctx, wire.OpGetState, o, 0, func(e *wire.Encoder) error {
		e.PutString(f.name)
		return e.Bool(&secrets)
	}, func(d *wire.Decoder) error { return d.Bytes(&data) })
	if err == nil { // outside the turn, as w may block
		_, err = w.Write(data)
	}
	return err
}

func (f keptField) Decode(ctx context.Context, o *kin.Object, data []byte) error {
	return f.ask(ctx, wire.OpSetState, o, 0, func(e *wire.Encoder) error {
		e.PutString(f.name)
		e.PutBool(f.counter)
		return e.Bytes(&data)
	}, nil)
}

// handOver runs the guest's hand-over hooks, unless they would see zeros in place of
// the old object's fields, as they do if its memory is another guest's.
func (c class) handOver(o *kin.Object, ctx context.Context, old *kin.Object) error {
	private := "a field that is no property, should it have one," // a guest of version 1 does not tell
	if c.details != nil {
		private = c.privateField()
	}
	ours, _ := c.own.Get(o)
	theirs, known := c.own.Get(old)
	switch name := c.manifest.Classes[c.index].Name; {
	case private == "", !kin.Is(old, name), known && ours != nil && theirs.guest == ours.guest:
		return c.goUp(ctx, o, bridge.HandOver, old)
	case known || kin.HealthOf(old).Condition == kin.Failed: // it must be rebuilt all the same
		return nil
	default:
		return fmt.Errorf("%w: the hook of class %q would read %s as zero in an object of another version of its module; "+
			"tag what must survive `state:\"\"`, and remove the hook", errors.ErrUnsupported, name, private)
	}
}

// privateField names a field of the guest's struct that no mirror fills, or returns "".
func (c class) privateField() string {
	for i, depth := c.index, 0; c.manifest.Classes[i].Exported && depth < len(c.details); depth++ {
		if name := c.details[i].PrivateField; name != "" {
			return fmt.Sprintf("the field %.128q", name)
		}
		i = c.known[c.manifest.Classes[i].Parent]
	}
	return ""
}
