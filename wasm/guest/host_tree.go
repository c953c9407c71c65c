package guest

import (
	"cmp"
	"context"
	"errors"
	"reflect"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/boundary/wire"
	"github.com/kin/kin/internal/bridge"
	"github.com/kin/kin/visit"
)

func (host) Retain(o *kin.Object, inFlush bool) bool {
	_, err := ask(context.Background(), wire.Header{Op: wire.OpRetain}, o, func(e *wire.Encoder) error { return e.Bool(&inFlush) })
	return err == nil
}

func (host) Acquire(ctx context.Context, o *kin.Object, name string, item *kin.Object, wait bool) (held []*kin.Object, _ error) {
	reply, down := ask(ctx, wire.Header{Op: wire.OpAcquire}, o, func(e *wire.Encoder) error {
		e.PutString(name)
		return cmp.Or(visit.Value(e, &item), e.Bool(&wait))
	})
	if reply == nil {
		return nil, down
	}
	if err := visit.Value(reply, &held); err != nil {
		return nil, err
	}
	return held, down
}

func (host) Successor(ctx context.Context, o *kin.Object) (heir *kin.Object, err error) {
	reply, err := ask(ctx, wire.Header{Op: wire.OpSuccessor}, o, nil)
	if err == nil {
		err = visit.Value(reply, &heir)
	}
	return heir, err
}

func (host) Release(o *kin.Object) {
	if _, err := ask(context.Background(), wire.Header{Op: wire.OpRelease}, o, nil); err != nil {
		panic(err)
	}
}

func (host) Register(o *kin.Object, c bridge.Callback, f func(context.Context) error) error {
	s := shadowOf(o)
	if s == nil { // finalized: goroutines never start, and the rest run now
		if c.Kind == bridge.Defer || c.Kind == bridge.Batch {
			return f(context.Background())
		}
		return nil
	}
	// A goroutine from before realize starts again if an exclusive object does.
	repeats := c.Kind == bridge.Every || c.Kind == bridge.GoPausable || c.Kind == bridge.Go && kin.StateOf(o) == kin.Created
	h := wire.Header{Op: wire.OpCallback, Member: s.addCallback(callback{f, !repeats})}
	_, err := ask(context.Background(), h, o, func(e *wire.Encoder) error { return visit.Value(e, &c) })
	return err
}

func (host) New(c *kin.Class) (o *kin.Object, err error) {
	reply, err := askAbout(wire.OpNew, nil, c.Name(), nil)
	if err == nil {
		err = visit.Value(reply, &o)
	}
	if err != nil {
		return nil, err
	}
	shadowOf(o).frozen.Store(false)
	return o, nil
}

func (h host) Add(ctx context.Context, parent *kin.Object, name string, child *kin.Object) error {
	if s := shadowOf(child); s != nil {
		if err := s.pushPlain(); err != nil {
			h.Release(child)
			return err
		}
	}
	_, err := ask(ctx, wire.Header{Op: wire.OpAdd}, parent, func(e *wire.Encoder) error {
		e.PutString(name)
		return visit.Value(e, &child)
	})
	return err
}

func (host) Remove(ctx context.Context, o *kin.Object) error {
	_, err := ask(ctx, wire.Header{Op: wire.OpRemove}, o, nil)
	return err
}

func (host) Find(o *kin.Object, r bridge.Relation, name string) (found []*kin.Object, err error) {
	reply, err := ask(context.Background(), wire.Header{Op: wire.OpFind}, o, numberAndName(uint64(r), name))
	if err != nil {
		return nil, err
	}
	err = visit.Value(reply, &found)
	return found, err
}

func (host) Ask(o *kin.Object, q bridge.Question, name string) (int, error) {
	reply, err := ask(context.Background(), wire.Header{Op: wire.OpAsk}, o, numberAndName(uint64(q), name))
	if errors.Is(err, kin.ErrFinalized) && q != bridge.Is && q != bridge.RespondsTo {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	return int(reply.GetUint()), nil
}

func numberAndName(n uint64, name string) func(*wire.Encoder) error {
	return func(e *wire.Encoder) error {
		e.PutUint(n)
		e.PutString(name)
		return nil
	}
}

func (host) Service(o *kin.Object, rt reflect.Type) (nearer []*kin.Object, value reflect.Value, err error) {
	t, shape, _ := wire.Crossing(rt) // if it cannot cross, the host says so should it have one
	reply, refusal := askAbout(wire.OpService, o, wire.TypeName(rt), func(e *wire.Encoder) error {
		e.PutString(shape.String())
		return nil
	})
	if reply == nil {
		return nil, value, refusal
	}
	if err := visit.Value(reply, &nearer); err != nil {
		return nil, value, err
	}
	if found := reply.GetBool(); !found || refusal != nil {
		return nearer, value, refusal
	}
	value = reflect.New(rt).Elem()
	return nearer, value, t.Visit(reply, value)
}

func (host) Health(o *kin.Object) (kin.Health, error) {
	var h wire.Health
	reply, err := ask(context.Background(), wire.Header{Op: wire.OpHealth}, o, nil)
	if err == nil {
		err = visit.Value(reply, &h)
	}
	health := kin.Health{Condition: kin.Condition(h.Condition), Since: h.Since, Restarts: h.Restarts}
	if health.Condition != kin.OK {
		health.Cause = reply.GetError()
	}
	return health, err
}

// SetHealth spares the host the news that all is still well, which may come with every call.
func (host) SetHealth(o *kin.Object, c kin.Condition, cause error) {
	s := shadowOf(o)
	if s == nil || c == kin.OK && s.own && !s.degraded.Swap(false) {
		return
	}
	_, err := ask(context.Background(), wire.Header{Op: wire.OpSetHealth}, o, func(e *wire.Encoder) error {
		e.PutUint(uint64(c))
		if cause != nil {
			e.PutError(cause, 0)
		}
		return nil
	})
	if c != kin.OK {
		s.degraded.Store(true)
	}
	if err != nil {
		panic(err)
	}
}

func (host) Draining(o *kin.Object) (draining []kin.Straggler, err error) {
	var list []wire.Straggler[*kin.Object]
	reply, err := ask(context.Background(), wire.Header{Op: wire.OpDraining}, o, nil)
	if err == nil {
		err = visit.Value(reply, &list)
	}
	for _, s := range list {
		draining = append(draining, kin.Straggler{Object: s.Object, Path: s.Path, Since: s.Since, Reason: s.Reason})
	}
	return draining, err
}
