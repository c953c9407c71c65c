package kin

import (
	"context"
	"reflect"
	"testing"
)

// duplicateOf copies a value in a way that go vet does not refuse.
func duplicateOf[T any](p *T) *T {
	q := new(T)
	reflect.ValueOf(q).Elem().Set(reflect.ValueOf(p).Elem())
	return q
}

func TestInvalidObjectsAreRefused(t *testing.T) {
	original := newOf[dog](t, dogClass)
	value(speak.Send(bg, &original.animal, "")) // fills the caches
	As[*dog](&original.Object)
	for want, d := range map[string]*dog{"zero object": new(dog), "copied object": duplicateOf(original)} {
		panics(t, want, func() { speak.Send(bg, &d.animal, "") })
		panics(t, want, func() { Call(bg, d, "speak", "") })
		panics(t, want, func() { As[*dog](&d.Object) })
		panics(t, want, func() { Get[int](d, "legs") })
		panics(t, want, func() { d.Class() })
		panics(t, want, d.Retain)
		panics(t, want, d.Release)
	}
	panics(t, "nil", func() { speak.Send(bg, nil, "") })
	panics(t, "nil object", func() { Get[int](nil, "legs") })
	panics(t, "nil", func() { Path((*dog)(nil)) })
	panics(t, "zero object", func() { new(Class).New() })
	is(t, StateOf(original), Created)
}

func TestCountingMistakesPanic(t *testing.T) {
	d := New[dog]()
	d.Release()
	panics(t, "Release after the last", d.Release)
	panics(t, "Retain after the last", d.Retain)
	refused(t, Set(d, "legs", 1), ErrFinalized)

	root, _ := newTree(t)
	child := addPart(t, root, "child")
	panics(t, "its parent owns", child.Release)
	is(t, StateOf(child), Realized)
	refused(t, Add(bg, root, "gone", d), ErrFinalized)
}

func TestCopiedFieldsAreRefused(t *testing.T) {
	p := newOf[part](t, partClass)
	p.Level.Observe(func(_, _ int) { t.Error("a copy reached the original's observer") })
	panics(t, "copied Var", func() { duplicateOf(&p.Level).Set(1) })
	panics(t, "must not be copied", func() { duplicateOf(&p.Peer).Set(nil) })
	panics(t, "tagged field", func() { new(Links[*part]).Set() })
}

func TestLookAlikesDoNotConvert(t *testing.T) {
	type twinA struct{ Object }
	type twinB struct{ Object }
	for _, pair := range [][2]any{
		{new(Method[twinA, int, int]), new(Method[twinB, int, int])},
		{new(Method[twinA, int, int]), new(Method[twinA, *int, int])},
		{new(Def[twinA]), new(Def[twinB])},
		{new(Var[int]), new(Var[*int])},
		{new(Key[int]), new(Key[*int])},
		{new(Weak[twinA]), new(Weak[part])},
		{new(Link[*twinA]), new(Link[*part])},
		{new(Link[*twinA]), new(Child[*twinA])},
		{new(Signal[int]), new(Signal[*int])},
	} {
		if a, b := reflect.TypeOf(pair[0]), reflect.TypeOf(pair[1]); a.ConvertibleTo(b) {
			t.Errorf("%v converts to %v", a, b)
		}
	}
}

func TestNextRefusesAnotherType(t *testing.T) {
	c := woofer(t, puppyClass)
	stranger := newOf[animal](t, dogClass)
	value(speak.Wrap(c, func(_ *animal, ctx context.Context, in string, next speaker) (string, error) {
		return next(stranger, ctx, in)
	}))
	refused(t, errOf(speak.Send(bg, newOf[animal](t, c), "")), ErrType)
	panics(t, "Super", func() { Super(bg, speak, newOf[part](t, partClass), "") })
	panics(t, "first field", func() { Super(bg, speak, new(int), "") })
}

func TestPanickingInitLeavesNoInstance(t *testing.T) {
	c := freshClass(t, partClass, func(c *Def[part]) { c.OnInit(func(*part) { panic("in init") }) })
	panics(t, "in init", func() { c.New() })
	ok(t, c.Dispose())
}
