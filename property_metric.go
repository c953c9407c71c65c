package kin

import (
	"errors"
	"iter"
	"reflect"
	"sync/atomic"

	"github.com/kin/kin/visit"
)

// A metric is a numeric property with the option counter or gauge. This package
// only marks it; package metrics reads it. Counter and Gauge are fields for hot
// paths. Each is one atomic word, and a computed property that reads that word.

// A Counter is a number that only grows, such as the requests served. As a tagged
// field it is a read-only property with the option counter. Unlike a [Var] it
// tells no observer of a change, so readers poll it. It must not be copied.
type Counter struct{ n atomic.Uint64 }

// Add adds n. It is safe for concurrent use.
func (c *Counter) Add(n uint64) { c.n.Add(n) }

// Get returns the sum so far.
func (c *Counter) Get() uint64 { return c.n.Load() }

func (*Counter) classify(p *property) (self, value reflect.Type) {
	p.counter = true
	return reflect.TypeFor[Counter](), readBy(p, (*Counter).Get)
}

// A Gauge is a number that goes up and down, such as the requests in flight. It is
// like a [Counter], but has the option gauge.
type Gauge struct{ n atomic.Int64 }

// Add adds n, which may be negative. It is safe for concurrent use, as Set is.
func (g *Gauge) Add(n int64) { g.n.Add(n) }

// Set makes n the value.
func (g *Gauge) Set(n int64) { g.n.Store(n) }

// Get returns the value.
func (g *Gauge) Get() int64 { return g.n.Load() }

func (*Gauge) classify(p *property) (self, value reflect.Type) {
	p.gauge = true
	return reflect.TypeFor[Gauge](), readBy(p, (*Gauge).Get)
}

// readBy makes p a read-only property whose value is what get makes of its field.
func readBy[F, V any](p *property, get func(*F) V) reflect.Type {
	read := func(o *Object) V { return get(fieldAt[F](p.at(o))) }
	p.kind, p.readOnly = ComputedProperty, true
	p.computed = &computed{
		goType: reflect.TypeFor[V](),
		typed:  accessors[V]{get: func(o *Object) (V, error) { return read(o), nil }},
		load:   func(o *Object) (reflect.Value, error) { return reflect.ValueOf(new(read(o))).Elem(), nil },
	}
	return p.computed.goType
}

// checkMetric refuses the options counter and gauge where they cannot work.
func (p *property) checkMetric() error {
	switch {
	case !p.counter && !p.gauge:
		return nil
	case p.counter && p.gauge:
		return errors.New("a metric is a counter or a gauge, not both")
	case !p.holdsValue():
		return errors.New("only a property with a value of its own can be a counter or gauge")
	case p.secret():
		return errors.New("a secret cannot be a counter or gauge")
	case p.computed != nil && p.fieldType != nil && (p.HasDefault || p.Required || p.Constrained()):
		return errors.New("a kin.Counter or kin.Gauge takes no default, range or required")
	}
	switch k := p.Type.Kind(); k {
	case visit.KindInt, visit.KindUint, visit.KindFloat, visit.KindSize, visit.KindDuration:
		return nil
	default:
		if k == visit.KindBool && p.gauge {
			return nil
		}
		return errors.New("a counter or gauge must be a number, size or duration; a gauge may also be a bool")
	}
}

// Metrics yields those of o's [Properties] that are counters or gauges.
func Metrics(o Instance) iter.Seq[Property] {
	return func(yield func(Property) bool) {
		for _, p := range handle(o).allProperties() {
			if (p.counter || p.gauge) && !yield(p.describe()) {
				return
			}
		}
	}
}
