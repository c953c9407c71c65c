package config

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/errs"
	"github.com/kin/kin/visit"
)

// An Adapter is an object of a class that [Adapt] or [Foreign.Adapt] made.
type Adapter struct {
	kin.Object
	current atomic.Pointer[adapted]
}

// adapted is the value that one realize of an Adapter made.
type adapted struct {
	value any
	stop  func(context.Context) error // does its work once
}

var adapterClass = sync.OnceValue(func() *kin.Class {
	return kin.Define("adapter", func(c *kin.Def[Adapter]) {
		c.Doc("stands for a value that an ordinary constructor makes")
		c.Abstract()
		c.UserCreatable()
	})
})

// Adapt makes a user-creatable class of an ordinary constructor. It is short
// for [Foreign.Adapt] with only Open given.
func Adapt[C, T any](name string, open func(context.Context, C) (T, error), configure func(*kin.Def[Adapter])) *kin.Class {
	return Foreign[C, T]{Open: open}.Adapt(name, configure)
}

// Foreign describes code that knows nothing of kin: a value of type T, made
// from settings of type C, which is a struct or a pointer to one.
//
// The fields of C become properties that are not live, named and checked as
// package visit does for members. One named "type" becomes "config-type".
// Fields that no document could fill are left out: functions, channels,
// interfaces with methods, structs with nothing else exported, and tls.Config.
//
// Omit, Secrets and Links name a field as Go code would, such as "Auth.Password".
// Such a path also leads through lists and maps, except in Links.
type Foreign[C, T any] struct {
	Tag     string      // the struct tag that names fields, such as "toml"; "json" if empty
	Omit    []string    // fields that are no properties
	Secrets []string    // fields that are never shown
	Links   []FieldLink // fields that hold other objects; see [Link]

	// Unmarshalers lets a field's type read its own value if it has
	// UnmarshalJSON, or UnmarshalText without MarshalText. A type with both
	// text methods always does.
	Unmarshalers bool

	// Defaults returns new settings, over which the properties are laid. So
	// it also fills the fields that are left out.
	Defaults func() C

	// Open makes the value as the object is realized; its error fails the
	// change. Its context lasts until the value has stopped. If Open is nil, C
	// and T must be the same type, and the settings are the value.
	Open func(context.Context, C) (T, error)

	// Start and Run are called in turn once the change has committed, with
	// Open's context, and fail as a goroutine of [kin.Go] does. Start returns
	// promptly, and always before Stop is called. Run blocks until the value
	// is stopped; what it returns after that is ignored.
	Start, Run func(T, context.Context) error

	// Stop is called when the last user has let go of the value, or its change
	// has failed. As in [kin.Def.OnDrained], its links still work and its
	// context has a deadline. If Stop is nil and the value is an [io.Closer], it
	// is closed. Then Open's context ends, and Run is waited for.
	Stop func(T, context.Context) error
}

// A FieldLink wires a field of a foreign struct to a link property.
type FieldLink struct {
	field, name string
	target      reflect.Type
	property    kin.PropertyDef
	get         func(*Adapter) (reflect.Value, error)
}

// Link gives a field the target of a new link to an I. The spec is that of
// [kin.Stored], such as "handler,required". The link is fixed, since the field
// keeps its value: when the target is replaced, so is the adapted object.
func Link[I any](field, spec string) FieldLink {
	options, tags, _ := strings.Cut(spec, " ")
	name, _, _ := strings.Cut(options, ",")
	get := func(a *Adapter) (reflect.Value, error) {
		link, err := kin.FieldOf[kin.Link[I]](a, name)
		if err != nil {
			return reflect.Value{}, err
		}
		return reflect.ValueOf(link.Get()), nil
	}
	return FieldLink{field, name, reflect.TypeFor[I](), kin.Stored[kin.Link[I]](options + ",fixed " + tags), get}
}

// Adapt defines a user-creatable class, whose objects casts and links see as
// the T. Configure, which may be nil, adds to the class. Like [kin.Define],
// Adapt is meant for init functions and panics on a mistake.
func (f Foreign[C, T]) Adapt(name string, configure func(*kin.Def[Adapter])) *kin.Class {
	class, err := f.define(name, configure)
	if err != nil {
		panic(fmt.Errorf("config: Adapt %q: %w", name, err))
	}
	return class
}

func (f Foreign[C, T]) define(name string, configure func(*kin.Def[Adapter])) (*kin.Class, error) {
	if f.Open == nil {
		if reflect.TypeFor[C]() != reflect.TypeFor[T]() {
			return nil, errors.New("it needs Open, as the settings and the value differ in type")
		}
		f.Open = func(_ context.Context, settings C) (T, error) { return any(settings).(T), nil }
	}
	if f.Defaults == nil {
		f.Defaults = func() (zero C) { return zero }
	}
	rules := mirrorRules{tag: cmp.Or(f.Tag, "json"), omit: f.Omit, secrets: f.Secrets, links: f.Links, unmarshalers: f.Unmarshalers}
	properties, err := rules.properties(reflect.ValueOf(new(f.Defaults())).Elem())
	if err != nil {
		return nil, err
	}
	return kin.Subclass(adapterClass(), name, func(c *kin.Def[Adapter]) {
		for _, p := range properties {
			p.declare(c)
		}
		for _, link := range f.Links {
			c.Property(link.property)
		}
		kin.Expose(c, func(a *Adapter) (value T) {
			if current := a.current.Load(); current != nil {
				value, _ = current.value.(T)
			}
			return value
		})
		c.OnRealize(func(a *Adapter, ctx context.Context) error {
			settings, err := f.settings(a, properties)
			if err != nil {
				return err
			}
			return f.realize(ctx, a, settings)
		})
		c.OnDrained(func(a *Adapter, ctx context.Context) error { return a.current.Load().stop(ctx) })
		if configure != nil {
			configure(c)
		}
	})
}

// An adaptedProperty is the property for one field of the settings.
type adaptedProperty struct {
	*visit.Field
	mirroredField
}

func (p adaptedProperty) name() string {
	if p.Name == "type" {
		return "config-type"
	}
	return p.Name
}

func (p adaptedProperty) declare(c *kin.Def[Adapter]) {
	spec := p.name()
	add := func(wanted bool, format string, args ...any) {
		if wanted {
			spec += fmt.Sprintf(format, args...)
		}
	}
	add(p.Required, ",required")
	add(p.Secret, ",secret")
	add(p.Doc != "", " doc:%q", p.Doc)
	add(p.HasDefault, " default:%q", p.Default)
	add(p.Min+p.Max != "", " range:%q", p.Min+".."+p.Max)
	add(p.Enum != nil, " enum:%q", strings.Join(p.Enum, ","))
	c.Property(kin.Stored[any](spec).Of(p.Type.Go()))
	if p.canFail { // so that check reports it, at its line
		kin.Validate(c, p.name(), func(value any) error {
			return p.store(reflect.New(p.original).Elem(), reflect.ValueOf(value))
		})
	}
}

// settings lays the properties and links of a over the defaults.
func (f Foreign[C, T]) settings(a *Adapter, properties []adaptedProperty) (C, error) {
	settings := f.Defaults()
	fields := pointee(reflect.ValueOf(&settings).Elem())
	for _, p := range properties {
		value, err := kin.Get[any](a, p.name())
		if err == nil && value != nil {
			err = p.store(fieldAt(fields, p.index), reflect.ValueOf(value))
		}
		if err != nil {
			return settings, err
		}
	}
	for _, link := range f.Links {
		target, err := link.get(a)
		if err != nil {
			return settings, err
		}
		if target.IsValid() && !(target.Kind() == reflect.Pointer && target.IsNil()) {
			index, _ := link.index(fields.Type()) // checked when the class was defined
			fieldAt(fields, index).Set(target)
		}
	}
	return settings, nil
}

// realize opens the value, and arranges for it to run and to stop.
func (f Foreign[C, T]) realize(ctx context.Context, a *Adapter, settings C) error {
	// Constructors often keep their context for background work, and a
	// hook's own ends when it returns.
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, cancel)()
	kin.Defer(a, func() error { cancel(); return nil })
	value, err := f.Open(lasting, settings)
	if err != nil {
		return err
	}

	// Run outlives the object's goroutines, which end before its users let go.
	var running sync.WaitGroup
	if f.Start != nil || f.Run != nil {
		kin.Go(a, func(ctx context.Context) error { return f.run(ctx, lasting, value, &running) })
	}
	var stopped atomic.Bool
	stop := func(ctx context.Context) error {
		if stopped.Swap(true) {
			return nil
		}
		defer context.AfterFunc(ctx, cancel)() // a Close may be waiting for it
		err := f.stop(ctx, value)
		cancel()
		return errs.Join(err, awaitRun(ctx, &running))
	}
	a.current.Store(&adapted{value, stop})
	// The last flush stops the value, unless a later realize hook has failed.
	kin.Defer(a, func() error {
		a.current.Store(nil)
		deadlines, _ := kin.Service[kin.Deadlines](a)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(lasting), cmp.Or(deadlines.Hook, 30*time.Second))
		defer cancel()
		return stop(ctx)
	})
	return nil
}

// run starts the value, and returns the error of a Run that ends before ctx does.
func (f Foreign[C, T]) run(ctx, lasting context.Context, value T, running *sync.WaitGroup) error {
	if f.Start != nil {
		if err := f.Start(value, lasting); err != nil {
			return err
		}
	}
	if f.Run == nil {
		return nil
	}
	result := make(chan error, 1)
	running.Go(func() {
		result <- errs.Protect(func() error { return f.Run(value, lasting) })
	})
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return nil
	}
}

func (f Foreign[C, T]) stop(ctx context.Context, value T) error {
	if f.Stop != nil {
		return f.Stop(value, ctx)
	}
	if closer, ok := any(value).(io.Closer); ok {
		return closer.Close()
	}
	return nil
}

func awaitRun(ctx context.Context, running *sync.WaitGroup) error {
	done := make(chan struct{})
	go func() {
		running.Wait()
		close(done)
	}()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("it did not stop in time: %w", ctx.Err())
	}
}
