// Package metrics reads a tree's numbers, and writes them for Prometheus.
//
// A property with the option counter or gauge is a metric, and so is a field of
// type [kin.Counter] or [kin.Gauge]:
//
//	Served kin.Counter  `kin:"served" doc:"requests answered"`
//	Limit  kin.Var[int] `kin:"limit,gauge"`
//
// In the class "rate-limiter" these are rate_limiter_served_total and
// rate_limiter_limit, with the labels path and class. Health, restarts, applies
// and instance counts are there by themselves.
//
// In a program that imports this package, as every host does, the goroutines of
// [kin.Go] carry their object's path as the pprof label "path".
package metrics

import (
	"context"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
	"github.com/kin/kin/internal/bridge"
	_ "github.com/kin/kin/internal/labels"
	"github.com/kin/kin/visit"
)

// A Kind says how a metric's values behave.
type Kind string

// The kinds.
const (
	Counter Kind = "counter" // it only grows, or starts again from zero
	Gauge   Kind = "gauge"
)

// A Family is the samples of one name.
type Family struct {
	Name     string   `kin:"name"`
	Kind     Kind     `kin:"kind"`
	Help     string   `kin:"help"`
	Property string   `kin:"property,optional" doc:"that it is read from; empty for kin's own"`
	Samples  []Sample `kin:"samples"`
}

// A Sample is a value at one moment. Durations are in seconds, and true is 1.
type Sample struct {
	Labels []Label `kin:"labels,optional"`
	Value  float64 `kin:"value"`
}

// A Label tells the samples of a family apart.
type Label struct {
	Name  string `kin:"name"`
	Value string `kin:"value"`
}

// A Report is the metrics of some objects. Do not change its labels, which samples share.
type Report struct {
	Time     time.Time `kin:"time"`
	Families []Family  `kin:"families"`
	Problems []string  `kin:"problems,optional" doc:"why samples are missing, for the first 100"`
}

const maxProblems = 100

// Read returns the metrics of o, and if recursive is set those of its descendants.
// A root that is read recursively adds those of the tree and process as a whole.
// Only realized objects have their properties read; a getter that fails, or takes
// over half a second, is left out and named among the problems. Read fails only if ctx ends.
func Read(ctx context.Context, o kin.Instance, recursive bool) (Report, error) {
	c := collector{byName: map[string]int{}, bySource: map[source]int{}}
	c.Time = time.Now()
	top := kin.ObjectOf(o)
	c.manager, _ = kin.Service[*config.Manager](top)
	c.health = c.family("kin_health", Gauge, "Health of an object: 0 is ok, 1 degraded and 2 failed.")
	c.restarts = c.family("kin_restarts_total", Counter, "Attempts to rebuild the object at this path.")
	whole := recursive && kin.Parent(top) == nil
	if whole {
		c.readHost(top) // first, so that no class takes one of kin's names
	}
	if recursive {
		for below := range kin.Walk(top) {
			if ctx.Err() != nil {
				return Report{}, context.Cause(ctx)
			}
			c.readObject(below)
		}
	} else {
		c.readObject(top)
	}
	if whole {
		c.addTotals()
	}
	return c.Report, nil
}

// A collector builds a Report. It knows a family by its index.
type collector struct {
	Report
	manager          *config.Manager // nil if the tree has none
	byName           map[string]int
	bySource         map[source]int // -1 if the name was taken
	health, restarts int

	conditions [kin.Failed + 1]int
	objects    int // the family of conditions
	unread     int // the family of problems
	problems   int
}

// A source is the declaration that a family comes from.
type source struct {
	class, property string
	kind            Kind
}

func (c *collector) family(name string, kind Kind, help string) int {
	c.byName[name] = len(c.Families)
	c.Families = append(c.Families, Family{Name: name, Kind: kind, Help: help})
	return c.byName[name]
}

func (c *collector) add(family int, value float64, labels ...Label) {
	f := &c.Families[family]
	f.Samples = append(f.Samples, Sample{labels, value})
}

func (c *collector) problem(err error) {
	if c.problems++; c.problems <= maxProblems {
		c.Problems = append(c.Problems, strings.ToValidUTF8(err.Error(), "?"))
	}
}

func (c *collector) readObject(o *kin.Object) {
	health, state := kin.HealthOf(o), kin.StateOf(o)
	if c.manager != nil {
		health = c.manager.HealthOf(o).Health
	}
	if state != kin.Realized && health.Condition == kin.OK {
		return
	}
	labels := []Label{{"path", kin.Path(o)}, {"class", o.Class().Name()}}
	if o.Class().Type() != reflect.TypeFor[kin.Container]() || health.Condition != kin.OK {
		c.conditions[health.Condition]++
		c.add(c.health, float64(health.Condition), labels...)
		c.add(c.restarts, float64(health.Restarts), labels...)
	}
	if state != kin.Realized || !kin.TryRetain(o) {
		return
	}
	defer o.Release()
	for p := range kin.Metrics(o) {
		if err := c.readProperty(o, p, labels); err != nil {
			c.problem(err)
		}
	}
}

func (c *collector) readProperty(o *kin.Object, p kin.Property, labels []Label) error {
	from := source{o.Class().Name(), p.Name, Gauge}
	if p.Class != nil {
		from.class = p.Class.Name()
	}
	if p.Counter {
		from.kind = Counter
	}
	family, known := c.bySource[from]
	if !known {
		family = c.familyOf(from, p)
		c.bySource[from] = family
	}
	if family < 0 {
		return &kin.Error{Path: kin.Path(o), Property: p.Name, Err: fmt.Errorf("another metric has the name %s", nameOf(from, p.Type.Kind()))}
	}
	value, err := kin.Seam(bridge.Key{}).GlanceAt(o, p.Name)
	if _, panicked := err.(*kin.PanicError); panicked {
		err = fmt.Errorf("%s: the getter of %s panicked", kin.Path(o), p.Name)
	}
	if err == nil {
		c.add(family, number(reflect.ValueOf(value), p.Type.Kind()), labels...)
	}
	return err
}

func (c *collector) familyOf(from source, p kin.Property) int {
	name, help := nameOf(from, p.Type.Kind()), p.Doc
	if _, taken := c.byName[name]; taken {
		return -1
	}
	if strings.TrimSpace(help) == "" {
		help = fmt.Sprintf("The property %s of %s.", from.property, from.class)
	}
	family := c.family(name, from.kind, help)
	c.Families[family].Property = p.Name
	return family
}

// nameOf follows Prometheus's conventions: snake case, then the unit, then "total".
func nameOf(from source, t visit.Kind) string {
	words := strings.FieldsFunc(strings.ToLower(from.class+"_"+from.property), func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < '0' || r > '9')
	})
	name := strings.Join(words, "_")
	if name == "" || name[0] <= '9' {
		name = "_" + name
	}
	if from.kind == Counter {
		name = strings.TrimSuffix(name, "_total")
	}
	switch t {
	case visit.KindDuration:
		name = strings.TrimSuffix(name, "_seconds") + "_seconds"
	case visit.KindSize:
		name = strings.TrimSuffix(name, "_bytes") + "_bytes"
	}
	if from.kind == Counter {
		name += "_total"
	}
	return name
}

func number(v reflect.Value, t visit.Kind) float64 {
	switch {
	case t == visit.KindDuration:
		return time.Duration(v.Int()).Seconds()
	case v.CanInt():
		return float64(v.Int())
	case v.CanUint():
		return float64(v.Uint())
	case v.CanFloat():
		return v.Float()
	case v.Bool():
		return 1
	}
	return 0
}
