package kin

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// The model says what each class should have in the plainest way: a class is a
// list of additions, and every question walks up the parents.

type modelClass struct {
	real      *Class
	parent    *modelClass
	module    *modelModule
	additions []*addition
	removed   []*addition // whose property it has had removed
}

// An addition is what one Def adds. Each part is optional.
type addition struct {
	id         int
	property   string // with the default id, an Init and a Release
	refined    string // a property whose default becomes id
	method     int    // an index in addedMethods that it implements, or -1
	isClass    bool   // as a class method
	init       bool   // it has an init hook
	onSubclass bool   // it gives an init hook to each later subclass
	broken     bool   // it has a mistake

	source *addition    // the extension whose undo takes it away
	module *modelModule // of that extension
}

type modelModule struct {
	real    *Module
	stopped bool
}

type modelObject struct {
	real  *Object
	class *modelClass
	owes  []*addition
}

type classModel struct {
	t       *rapid.T
	classes []*modelClass
	objects []*modelObject
	modules []*modelModule
	undos   []func()
	serial  int
	inits   []int             // the init hooks that have run
	running map[*Object][]int // the properties between Init and Release
}

var (
	modelNames   = []string{"a", "b", "c", "d", "e", "f"}
	addedMethods = []*Method[Object, Void, int]{NewMethod[Object, Void, int]("m0"), NewMethod[Object, Void, int]("m1")}
)

func (c *modelClass) lineage() []*addition {
	if c == nil {
		return nil
	}
	return slices.Concat(c.parent.lineage(), c.additions)
}

func (c *modelClass) under(top *modelClass) bool {
	return c != nil && (c == top || c.parent.under(top))
}

// properties returns the additions whose properties c has.
func (c *modelClass) properties() []*addition {
	if c == nil {
		return nil
	}
	return slices.DeleteFunc(append(c.parent.properties(), c.additions...), func(a *addition) bool {
		return a.property == "" || slices.Contains(c.removed, a)
	})
}

func (c *modelClass) has(name string) bool {
	return slices.ContainsFunc(c.properties(), func(a *addition) bool { return a.property == name })
}

// valid reports whether no class has two properties of one name.
func (m *classModel) valid() bool {
	for _, c := range m.classes {
		seen := map[string]bool{}
		for _, a := range c.properties() {
			if seen[a.property] {
				return false
			}
			seen[a.property] = true
		}
	}
	return true
}

func pick[E any](t *rapid.T, from []E) E {
	if len(from) == 0 {
		t.Skip()
	}
	return from[rapid.IntRange(0, len(from)-1).Draw(t, "index")]
}

func oneIn(t *rapid.T, n int) bool { return rapid.IntRange(1, n).Draw(t, "chance") == n }

func (m *classModel) draw(module *modelModule) *addition {
	t := m.t
	m.serial++
	a := &addition{id: m.serial, module: module, method: rapid.IntRange(-1, 1).Draw(t, "method")}
	a.source, a.isClass, a.init, a.onSubclass, a.broken = a, oneIn(t, 3), oneIn(t, 2), oneIn(t, 4), oneIn(t, 12)
	if oneIn(t, 2) {
		a.property = pick(t, modelNames)
	}
	if oneIn(t, 6) {
		a.refined = pick(t, modelNames)
	}
	return a
}

// configure records a, with code that notices if it runs after its module has stopped.
func (m *classModel) configure(a *addition) func(*Def[Object]) {
	run := func() int {
		if a.module != nil && a.module.stopped {
			m.t.Errorf("addition %d ran after its module stopped", a.id)
		}
		return a.id
	}
	init := func(d *Def[Object]) { d.OnInit(func(*Object) { m.inits = append(m.inits, run()) }) }
	return func(d *Def[Object]) {
		if a.property != "" {
			p := Stored[int](fmt.Sprintf(`%s default:"%d"`, a.property, a.id))
			p.Init = func(o *Object) { m.running[o] = append(m.running[o], run()) }
			p.Release = func(o *Object) {
				if !slices.Contains(m.running[o], run()) {
					m.t.Errorf("property %d was released without an Init", a.id)
				}
				m.running[o] = without(m.running[o], a.id)
			}
			d.Property(p)
		}
		if a.refined != "" {
			d.Default(a.refined, a.id)
		}
		if a.method >= 0 && a.isClass {
			Implement(d.Meta(), addedMethods[a.method], func(*Class, context.Context, Void) (int, error) { return run(), nil })
		} else if a.method >= 0 {
			Implement(d, addedMethods[a.method], func(*Object, context.Context, Void) (int, error) { return run(), nil })
		}
		if a.init {
			init(d)
		}
		if a.onSubclass {
			d.OnSubclass(init)
		}
		if a.broken {
			d.Require(NewMethod[Object, Void, Void]("never"))
		}
	}
}

// add gives c an addition in the model, and reports whether kin should accept it.
func (m *classModel) add(c *modelClass, a *addition) bool {
	c.additions = append(slices.Clip(c.additions), a)
	return !a.broken && m.valid() && (a.refined == "" || c.has(a.refined))
}

func (m *classModel) newClass(parent *modelClass, module *modelModule) *modelClass {
	c := &modelClass{parent: parent, module: module}
	for _, a := range parent.lineage() {
		if a.onSubclass {
			c.additions = append(c.additions, &addition{id: a.id, method: -1, init: true, source: a.source, module: a.module})
		}
	}
	m.classes = append(m.classes, c)
	return c
}

// withdraw takes from the model's classes the additions that match.
func (m *classModel) withdraw(match func(*modelClass, *addition) bool) {
	for _, c := range m.classes {
		c.additions = slices.DeleteFunc(slices.Clone(c.additions), func(a *addition) bool { return match(c, a) })
	}
}

func (m *classModel) agree(what string, err error, want bool) bool {
	if (err == nil) != want {
		m.t.Fatalf("%s returned %v, but the model says that it succeeds: %v", what, err, want)
	}
	return want
}

func (m *classModel) subclass(t *rapid.T) {
	parent, a, badVariant := pick(t, m.classes), m.draw(nil), oneIn(t, 10)
	c, name := m.newClass(parent, nil), freshName("model")
	var err error
	c.real, err = Subclass(parent.real, name, func(d *Def[Object]) {
		m.configure(a)(d)
		if badVariant {
			d.Variant(name+"-good", nil)
			d.Variant("container", nil)
		}
	})
	if !m.agree("Subclass", err, m.add(c, a) && !badVariant) {
		m.classes = without(m.classes, c)
		m.agree("Lookup", errOf(Lookup(name)), false)
		m.agree("Lookup", errOf(Lookup(name+"-good")), false)
	}
}

func (m *classModel) extend(t *rapid.T) {
	c, a := pick(t, m.classes), m.draw(nil)
	forget := func() { m.withdraw(func(k *modelClass, b *addition) bool { return b.source == a && k.under(c) }) }
	undo, err := Extend(c.real, m.configure(a))
	if m.agree("Extend", err, m.add(c, a)) {
		m.undos = append(m.undos, func() { undo(); forget() })
	} else {
		forget()
	}
}

func (m *classModel) removeProperty(t *rapid.T) {
	c, name := pick(t, m.classes), pick(t, modelNames)
	m.agree("RemoveProperty", c.real.RemoveProperty(name), c.has(name))
	for _, a := range c.properties() {
		if a.property == name {
			c.removed = append(slices.Clip(c.removed), a)
		}
	}
}

func (m *classModel) duplicate(t *rapid.T) {
	c := pick(t, m.classes[1:])
	twin := *c
	var err error
	twin.real, err = c.real.Duplicate(freshName("twin"))
	if m.agree("Duplicate", err, c.module == nil) {
		m.classes = append(m.classes, &twin)
	}
}

func (m *classModel) dispose(t *rapid.T) {
	c := pick(t, m.classes[1:])
	used := slices.ContainsFunc(m.classes, func(k *modelClass) bool { return k.parent == c }) ||
		slices.ContainsFunc(m.objects, func(o *modelObject) bool { return o.class == c })
	if m.agree("Dispose", c.real.Dispose(), !used && c.module == nil) {
		m.classes = without(m.classes, c)
	}
}

// load extends a class, defines two in a line, and has a Start that may extend a class or fail.
func (m *classModel) load(t *rapid.T) {
	module := new(modelModule)
	extended, parent, extendedByStart := pick(t, m.classes), pick(t, m.classes), pick(t, m.classes)
	extension, first, second := m.draw(module), m.draw(module), m.draw(module)
	startFails := oneIn(t, 8)
	m.serial++
	byStart := &addition{id: m.serial, method: -1, init: true, property: fmt.Sprint("s", m.serial)}
	byStart.source = byStart
	names := []string{freshName("loaded"), freshName("loaded")}

	l := value(BeginLoad(bg, ModuleSpec{
		ID: freshName("module"), Version: "1", Stop: func() { module.stopped = true },
		Start: func(context.Context) error {
			if startFails {
				return errBoom
			}
			m.add(extendedByStart, byStart)
			return errOf(Extend(extendedByStart.real, m.configure(byStart)))
		},
	}))
	l.Define(names[1], names[0], m.configure(second))
	l.Define(names[0], parent.real.Name(), m.configure(first))
	l.Extend(extended.real, m.configure(extension))
	var err error
	module.real, err = l.Commit(bg)

	want := m.add(extended, extension) && !startFails
	upper := m.newClass(parent, module)
	want = m.add(upper, first) && want
	lower := m.newClass(upper, module)
	if !m.agree("Commit", err, m.add(lower, second) && want) {
		m.forget(module)
		m.agree("Lookup", errOf(Lookup(names[0])), false)
		return
	}
	upper.real, lower.real = value(Lookup(names[0])), value(Lookup(names[1]))
	m.modules = append(m.modules, module)
}

func (m *classModel) forget(module *modelModule) {
	m.modules = without(m.modules, module)
	m.classes = slices.DeleteFunc(m.classes, func(c *modelClass) bool { return c.module == module })
	m.withdraw(func(_ *modelClass, a *addition) bool { return a.module == module })
}

func (m *classModel) unload(t *rapid.T) {
	module := pick(t, m.modules)
	used := slices.ContainsFunc(m.classes, func(c *modelClass) bool {
		return c.module != module && c.parent != nil && c.parent.module == module
	}) || slices.ContainsFunc(m.objects, func(o *modelObject) bool {
		return o.class.module == module || slices.ContainsFunc(o.owes, func(a *addition) bool { return a.module == module })
	})
	if m.agree("Unload", module.real.Unload(), !used) {
		m.forget(module)
	}
}

func (m *classModel) newObject(t *rapid.T) {
	c := pick(t, m.classes)
	m.objects = append(m.objects, &modelObject{value(c.real.New()), c, c.properties()})
}

func (m *classModel) setClass(t *rapid.T) {
	o, c := pick(t, m.objects), pick(t, m.classes)
	ok(t, SetClass(o.real, c.real))
	o.owes = slices.DeleteFunc(o.owes, func(a *addition) bool { return !slices.Contains(c.properties(), a) })
	for _, a := range c.properties() {
		if !slices.Contains(o.class.properties(), a) && !slices.Contains(o.owes, a) {
			o.owes = append(o.owes, a)
		}
	}
	o.class = c
}

func (m *classModel) release(o *modelObject) {
	o.real.Release()
	m.objects = without(m.objects, o)
	m.same("properties never released", m.running[o.real], []int{})
	delete(m.running, o.real)
}

func (m *classModel) same(what string, got, want any) {
	if fmt.Sprint(got) != fmt.Sprint(want) {
		m.t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func idsOf(additions []*addition) (ids []int) {
	for _, a := range additions {
		ids = append(ids, a.id)
	}
	return ids
}

func (m *classModel) check(*rapid.T) {
	for _, c := range m.classes {
		m.inits = nil
		o := &modelObject{value(c.real.New()), c, c.properties()}
		m.same("init hooks", m.inits, idsOf(slices.DeleteFunc(c.lineage(), func(a *addition) bool { return !a.init })))
		m.checkObject(o)
		m.checkProperties(o)
		m.release(o)
	}
	for _, o := range m.objects {
		m.checkObject(o)
	}
}

func (m *classModel) checkProperties(o *modelObject) {
	var got []string
	for _, p := range o.class.real.Properties() {
		got = append(got, p.Name)
	}
	want := []string{"type"}
	for _, a := range o.class.properties() {
		want = append(want, a.property)
		def, lineage := a.id, o.class.lineage()
		for _, later := range lineage[slices.Index(lineage, a):] {
			// A default is for the nearest property of its name, even one that was removed since.
			if later != a && later.property == a.property {
				def = -1
				break
			} else if later.refined == a.property {
				def = later.id
			}
		}
		if def >= 0 {
			m.same("the default of "+a.property, value(Get[int](o.real, a.property)), def)
		}
	}
	m.same("properties", got, want)
}

func (m *classModel) checkObject(o *modelObject) {
	m.same("properties between Init and Release", m.running[o.real], idsOf(o.owes))
	for i, method := range addedMethods {
		for isClass, receiver := range map[bool]*Object{false: o.real, true: &o.class.real.Object} {
			want := 0
			for _, a := range o.class.lineage() {
				if a.method == i && a.isClass == isClass {
					want = a.id
				}
			}
			got, err := method.Send(bg, receiver, Void{})
			m.agree("Send", err, want != 0)
			m.same(method.Name(), got, want)
		}
	}
}

// cleanUp removes everything, newest first, which also shows that nothing is stuck.
func (m *classModel) cleanUp() {
	for len(m.objects) > 0 {
		m.release(m.objects[0])
	}
	for _, c := range slices.Backward(m.classes) {
		if c.module == nil {
			ok(m.t, c.real.Dispose())
		} else if !c.module.stopped {
			ok(m.t, c.module.real.Unload())
		}
	}
}

func TestClassesMatchModel(t *testing.T) {
	seeded(t, func(t *rapid.T) {
		base := value(Subclass[Object](value(Lookup("container")), freshName("model"), nil))
		m := &classModel{t: t, classes: []*modelClass{{real: base}}, running: map[*Object][]int{}}
		t.Repeat(map[string]func(*rapid.T){
			"":                m.check,
			"subclass":        m.subclass,
			"extend":          m.extend,
			"undo":            func(t *rapid.T) { pick(t, m.undos)() },
			"remove property": m.removeProperty,
			"duplicate":       m.duplicate,
			"dispose":         m.dispose,
			"load":            m.load,
			"unload":          m.unload,
			"new":             m.newObject,
			"set class":       m.setClass,
			"release":         func(t *rapid.T) { m.release(pick(t, m.objects)) },
		})
		m.cleanUp()
	})
}
