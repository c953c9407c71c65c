package config

import (
	"context"
	"fmt"
	"io"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/kin/kin"
	"github.com/kin/kin/visit"
)

// An Adapter is an object of a class that [Adapt] made.
type Adapter struct {
	kin.Object
	value atomic.Pointer[any]
}

var adapterClass = sync.OnceValue(func() *kin.Class {
	return kin.Define("adapter", func(c *kin.Def[Adapter]) {
		c.Doc("stands for a value that an ordinary constructor makes")
		c.Abstract()
		c.UserCreatable()
	})
})

// Adapt makes a user-creatable class of an ordinary constructor. The fields of
// its argument, a struct or a pointer to one, become properties that are not
// live, named and checked as package visit does for members, so json tags count.
// One named "type" becomes "config-type".
//
// Realizing an object calls open, whose context lasts as long as the object.
// Casts and links then see the T. If that is an [io.Closer], it is closed when
// its last user lets go. Configure, which may be nil, adds to the class. Like
// [kin.Define], Adapt is meant for init functions and panics on a mistake.
func Adapt[C, T any](name string, open func(context.Context, C) (T, error), configure func(*kin.Def[Adapter])) *kin.Class {
	t, err := visit.TypeOf(reflect.TypeFor[C]())
	if err == nil {
		if t = (part{t: t}).pointee().t; t.Kind() != visit.KindStruct {
			err = fmt.Errorf("the constructor takes a %v, which is no struct", reflect.TypeFor[C]())
		}
	}
	var class *kin.Class
	if err == nil {
		class, err = kin.Subclass(adapterClass(), name, func(c *kin.Def[Adapter]) {
			for f := range t.Fields() {
				c.Property(kin.Stored[any](propertySpec(f)).Of(f.Type.Go()))
			}
			kin.Expose(c, func(a *Adapter) (value T) {
				if p := a.value.Load(); p != nil {
					value, _ = (*p).(T)
				}
				return value
			})
			c.OnRealize(func(a *Adapter, ctx context.Context) error { return realizeAdapter(ctx, a, t, open) })
			if configure != nil {
				configure(c)
			}
		})
	}
	if err != nil {
		panic(fmt.Errorf("config: Adapt %q: %w", name, err))
	}
	return class
}

func propertyName(f *visit.Field) string {
	if f.Name == "type" {
		return "config-type"
	}
	return f.Name
}

// propertySpec spells the rules of a member for [kin.Stored].
func propertySpec(f *visit.Field) string {
	spec := propertyName(f)
	add := func(wanted bool, format string, args ...any) {
		if wanted {
			spec += fmt.Sprintf(format, args...)
		}
	}
	add(f.Required, ",required")
	add(f.Secret, ",secret")
	add(f.Doc != "", " doc:%q", f.Doc)
	add(f.HasDefault, " default:%q", f.Default)
	add(f.Min+f.Max != "", " range:%q", f.Min+".."+f.Max)
	add(f.Enum != nil, " enum:%q", strings.Join(f.Enum, ","))
	return spec
}

func realizeAdapter[C, T any](ctx context.Context, a *Adapter, t *visit.Type, open func(context.Context, C) (T, error)) error {
	var settings C
	fields := reflect.ValueOf(&settings).Elem()
	for fields.Kind() == reflect.Pointer {
		fields.Set(reflect.New(fields.Type().Elem()))
		fields = fields.Elem()
	}
	for f := range t.Fields() {
		value, err := kin.Get[any](a, propertyName(f))
		if err != nil {
			return err
		}
		if value != nil {
			fields.FieldByIndex(f.Index).Set(reflect.ValueOf(value))
		}
	}
	// Constructors often keep their context for background work, and a
	// hook's own ends when it returns.
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, cancel)()
	kin.Defer(a, func() error { cancel(); return nil })
	value, err := open(lasting, settings)
	if err != nil {
		return err
	}
	a.value.Store(new(any(value)))
	kin.Defer(a, func() error {
		a.value.Store(nil)
		cancel() // Close may wait for that work
		if closer, ok := any(value).(io.Closer); ok {
			return closer.Close()
		}
		return nil
	})
	return nil
}
