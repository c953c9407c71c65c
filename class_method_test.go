package kin

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/kin/kin/visit"
	"pgregory.net/rapid"
)

type speaker = Func[animal, string, string]

func suffix(s string) func(*animal, context.Context, string, speaker) (string, error) {
	return func(a *animal, ctx context.Context, in string, next speaker) (string, error) {
		out, err := next(a, ctx, in)
		return out + s, err
	}
}

func says(s string) speaker {
	return func(*animal, context.Context, string) (string, error) { return s, nil }
}

func woofer(t testing.TB, parent *Class) *Class {
	return freshClass(t, parent, func(c *Def[animal]) { SetData(c, sound, "woof") })
}

func TestCallByName(t *testing.T) {
	type args struct{ A, B int8 }
	sum := NewMethod[part, args, int]("sum")
	p := newOf[part](t, freshClass(t, partClass, func(c *Def[part]) {
		Implement(c, sum, func(_ *part, _ context.Context, in args) (int, error) { return int(in.A + in.B), nil })
		c.Remote(sum, "adds")
	}))
	is(t, value(Call(bg, p, "sum", args{1, 2})), any(3))
	is(t, value(Call(bg, p, "sum", visit.Text("a=2,b=3"))), any(5))
	is(t, value(Call(bg, p, "sum", map[string]int{"a": 4})), any(4))
	refused(t, errOf(Call(bg, p, "sum", map[string]int{"a": 400})), ErrType, "sum")
	refused(t, errOf(Call(bg, p, "summ", nil)), ErrNoMethod, `did you mean "sum"`)
	is(t, value(NewMethod[part, map[string]int, int64]("sum").Send(bg, p, map[string]int{"b": 6})), 6)
	info, _ := p.Class().Method("sum")
	_, file, _ := info.Impl.Source()
	is(t, info.Remote && info.Doc == "adds" && strings.HasSuffix(file, "method_test.go"), true)
	d := newOf[dog](t, dogClass)
	refused(t, errOf(Call(bg, d, "later", nil)), ErrNoMethod, "reserved")
	refused(t, errOf(fetch.Send(bg, &d.Object, Void{})), ErrNoMethod, `"t-pet" declares`)
}

func TestLookupKeepsItsImplementation(t *testing.T) {
	c := woofer(t, dogClass)
	d := newOf[animal](t, c)
	f := speak.Lookup(d)
	value(speak.Replace(c, says("new")))
	is(t, value(f(d, bg, "")), "woof")
	is(t, value(speak.Send(bg, d, "")), "new")
	is(t, fetch.Lookup(&d.Object) == nil, true)
	refused(t, errOf(speak.Lookup(newOf[animal](t, puppyClass))(d, bg, "")), ErrType)
}

func TestMissTakesItsStepsInOrder(t *testing.T) {
	var steps []string
	target := newOf[dog](t, dogClass)
	lazy := NewMethod[part, Void, string]("lazy")
	var kept *Invocation
	p := newOf[part](t, freshClass(t, partClass, func(c *Def[part]) {
		c.OnResolve(func(c *Class, name string) {
			if steps = append(steps, "resolve"); name == "lazy" {
				value(Extend(c, func(c *Def[part]) {
					Implement(c, lazy, func(*part, context.Context, Void) (string, error) { return "resolved", nil })
				}))
			}
		})
		c.OnRedirect(func(_ *part, name string) *Object {
			if steps = append(steps, "redirect"); name == "speak" {
				return &target.Object
			}
			return nil
		})
		c.OnForward(func(_ *part, ctx context.Context, inv *Invocation) error {
			if steps = append(steps, "forward"); inv.Name != "shout" {
				return ErrNoMethod
			}
			kept, inv.Name, inv.In = inv, "speak", strings.ToUpper(inv.In.(string))
			return inv.Invoke(ctx, target)
		})
	}))
	former := SetForwardHandler(func(_ *Object, _ context.Context, inv *Invocation) error {
		if steps = append(steps, "handler"); inv.Name != "fetch" {
			return ErrNoMethod
		}
		inv.Out = int8(9)
		return nil
	})
	t.Cleanup(func() { SetForwardHandler(former) })
	took := func(want string) { t.Helper(); is(t, strings.Join(steps, " "), want); steps = nil }

	is(t, value(lazy.Send(bg, p, Void{}))+value(lazy.Send(bg, p, Void{})), "resolvedresolved")
	took("resolve")
	is(t, value(Call(bg, p, "speak", visit.Text("a"))), any("woofa"))
	took("resolve redirect")
	is(t, value(NewMethod[part, string, string]("shout").Send(bg, p, "a")), "woofA")
	took("resolve redirect forward")
	is(t, value(fetch.Send(bg, &p.Object, Void{})), 9)
	took("resolve redirect forward handler")
	refused(t, errOf(Call(bg, p, "undeclared", 1)), ErrNoMethod)
	took("resolve redirect forward handler")
	ok(t, kept.Invoke(bg, newOf[puppy](t, puppyClass)))
	is(t, kept.Out, any("t-puppyA!"))
}

func TestForwardingLoopsEnd(t *testing.T) {
	for _, configure := range []func(*Def[part]){
		func(c *Def[part]) { c.OnRedirect(func(p *part, _ string) *Object { return &p.Object }) },
		func(c *Def[part]) {
			c.OnForward(func(p *part, _ context.Context, inv *Invocation) error { return inv.Invoke(bg, p) })
		},
		func(c *Def[part]) {
			c.OnForward(func(p *part, ctx context.Context, _ *Invocation) error {
				return errOf(fetch.Send(ctx, &p.Object, Void{}))
			})
		},
	} {
		refused(t, errOf(fetch.Send(bg, newOf[Object](t, freshClass(t, partClass, configure)), Void{})), ErrCycle)
	}
}

func TestWrappingLeavesRelativesAlone(t *testing.T) {
	parent := woofer(t, dogClass)
	child, sibling := woofer(t, parent), woofer(t, parent)
	a, b := newOf[animal](t, child), newOf[animal](t, child)
	all := []*animal{a, b, newOf[animal](t, parent), newOf[animal](t, sibling)}
	hear := func(want string) {
		t.Helper()
		var got []string
		for _, x := range all {
			got = append(got, strings.TrimPrefix(value(speak.Send(bg, x, "")), "woof"))
		}
		is(t, strings.Join(got, "|"), want)
	}
	offObject := value(speak.Wrap(a, suffix("o")))
	offChild := value(speak.Wrap(child, suffix("c")))
	hear("co|c||")
	offParent := value(Wrap(parent, speak, func(o *Object, ctx context.Context, in any, next Func[Object, any, any]) (any, error) {
		out, err := next(o, ctx, in)
		return out.(string) + "p", err
	}))
	hear("pco|pc|p|p")
	is(t, a.Class() == child && child.Instances() == 2 && len(child.Subclasses()) == 0, true)
	i := slices.IndexFunc(Methods(a), func(m MethodInfo) bool { return m.Name == "speak" })
	w := Methods(a)[i].Wrappers
	is(t, len(w) == 3 && w[0].PerObject && w[1].Class == child && w[2].Class == parent, true)
	offChild()
	hear("po|p|p|p")
	offObject()
	offParent()
	hear("|||")
	is(t, len(child.hidden), 0)
	refused(t, errOf(fetch.Wrap(child, func(*Object, context.Context, Void, Func[Object, Void, int]) (int, error) { return 0, nil })), ErrNoMethod)
}

func TestSuperSeesChangesToTheParent(t *testing.T) {
	p := newOf[animal](t, puppyClass)
	is(t, value(speak.Send(bg, p, "")), "t-puppy!")
	unwrap := value(speak.Wrap(dogClass, suffix("+")))
	is(t, value(speak.Send(bg, p, "")), "t-puppy+!")
	unwrap()
	is(t, value(speak.Send(bg, p, "")), "t-puppy!")
}

func TestWrappersComeOffInAnyOrderUnderLoad(t *testing.T) {
	c := woofer(t, dogClass)
	d := newOf[animal](t, c)
	var stop atomic.Bool
	var wg sync.WaitGroup
	defer wg.Wait()
	defer stop.Store(true)
	for range 2 {
		wg.Go(func() {
			for !stop.Load() {
				marks := strings.TrimPrefix(value(speak.Send(bg, d, "")), "woof")
				if !slices.Contains([]string{"", "0", "1", "2", "01", "02", "12", "012"}, marks) {
					t.Errorf("broken chain %q", marks)
					return
				}
			}
		})
	}
	for _, target := range []Instance{c, d} {
		for _, order := range slices.Repeat([]string{"012", "021", "102", "120", "201", "210"}, 50) {
			var unwrap [3]func()
			for i := range unwrap {
				unwrap[i] = value(speak.Wrap(target, suffix(fmt.Sprint(i))))
			}
			left := "012"
			for _, mark := range order {
				unwrap[mark-'0']()
				unwrap[mark-'0']()
				left = strings.Replace(left, string(mark), "", 1)
				is(t, value(speak.Send(bg, d, "")), "woof"+left)
			}
		}
	}
}

// A modelLayer says a word, or what the other method said before its twin.
type modelLayer struct {
	word string
	twin *modelLayer
}

// A modelLevel is a class, or the hidden subclass of an object, as plain data.
type modelLevel struct {
	parent   *modelLevel
	class    *Class
	impls    [2][]*modelLayer
	wrappers [2][]*modelLayer
}

func (l *modelLevel) unwrapped(m, layers int) string {
	if layers == 0 {
		return l.parent.send(m)
	}
	top := l.impls[m][layers-1]
	if top.twin != nil {
		return l.unwrapped(1-m, slices.Index(l.impls[1-m], top.twin))
	}
	return top.word
}

func (l *modelLevel) send(m int) string {
	s := l.unwrapped(m, len(l.impls[m]))
	for _, w := range l.wrappers[m] {
		s += w.word
	}
	return s
}

var modelMethods = [2]*Method[animal, string, string]{speak, NewMethod[animal, string, string]("whisper")}

func TestDispatchMatchesModel(t *testing.T) {
	seeded(t, func(rt *rapid.T) {
		top := &modelLevel{impls: [2][]*modelLayer{{{word: "a"}}, {{word: "b"}}}}
		top.class = freshClass(t, dogClass, func(c *Def[animal]) {
			Implement(c, modelMethods[0], says("a"))
			Implement(c, modelMethods[1], says("b"))
		})
		type object struct {
			*animal
			modelLevel
		}
		classes, objects, undos, serial := []*modelLevel{top}, []*object(nil), []func(){func() {}}, 0
		pickClass := func() *modelLevel { return rapid.SampledFrom(classes).Draw(rt, "class") }
		pickMethod := func() int { return rapid.IntRange(0, 1).Draw(rt, "method") }
		pickTarget := func() (Instance, *modelLevel) {
			if i := rapid.IntRange(-len(objects)-1, len(objects)-1).Draw(rt, "target"); i >= 0 {
				return objects[i].animal, &objects[i].modelLevel
			}
			l := pickClass()
			return l.class, l
		}
		word := func() string { serial++; return fmt.Sprint("<", serial, ">") }
		push := func(list *[]*modelLayer, l *modelLayer) func() {
			*list = append(*list, l)
			return func() { *list = without(*list, l) }
		}
		undoing := func(fs ...func()) {
			undos = append(undos, func() {
				for _, f := range fs {
					f()
				}
			})
		}
		rt.Repeat(map[string]func(*rapid.T){
			"define": func(*rapid.T) {
				l := &modelLevel{parent: pickClass()}
				l.class = freshClass[animal](t, l.parent.class, nil)
				classes = append(classes, l)
			},
			"new": func(*rapid.T) {
				l := pickClass()
				a, _ := As[*animal](value(l.class.New()))
				objects = append(objects, &object{a, modelLevel{parent: l}})
			},
			"add": func(*rapid.T) {
				l, m, s := pickClass(), pickMethod(), word()
				undoing(value(Extend(l.class, func(c *Def[animal]) { Implement(c, modelMethods[m], says(s)) })), push(&l.impls[m], &modelLayer{word: s}))
			},
			"replace": func(*rapid.T) {
				target, l := pickTarget()
				m, s := pickMethod(), word()
				undoing(value(modelMethods[m].Replace(target, says(s))), push(&l.impls[m], &modelLayer{word: s}))
			},
			"wrap": func(*rapid.T) {
				target, l := pickTarget()
				m, s := pickMethod(), word()
				undoing(value(modelMethods[m].Wrap(target, suffix(s))), push(&l.wrappers[m], &modelLayer{word: s}))
			},
			"exchange": func(*rapid.T) {
				target, l := pickTarget()
				a, b := new(modelLayer), new(modelLayer)
				a.twin, b.twin = b, a
				undoing(value(modelMethods[0].Exchange(target, modelMethods[1])), push(&l.impls[0], b), push(&l.impls[1], a))
			},
			"undo": func(*rapid.T) { rapid.SampledFrom(undos).Draw(rt, "undo")() },
			"change class": func(*rapid.T) {
				if target, l := pickTarget(); l.class == nil {
					l.parent = pickClass()
					ok(rt, SetClass(target, l.parent.class))
				}
			},
			"dispose": func(*rapid.T) {
				l := pickClass()
				if l == top {
					return
				}
				used := slices.ContainsFunc(classes, func(k *modelLevel) bool { return k.parent == l }) ||
					slices.ContainsFunc(objects, func(o *object) bool { return o.parent == l })
				if err := l.class.Dispose(); (err != nil) != used {
					rt.Fatalf("Dispose: %v, but in use is %v", err, used)
				} else if !used {
					classes = without(classes, l)
				}
			},
			"": func(*rapid.T) {
				for _, o := range objects {
					for m, method := range modelMethods {
						typed, named := value(method.Send(bg, o.animal, "")), value(Call(bg, o.animal, method.Name(), ""))
						if want := o.send(m); typed != want || named != want || o.Class() != o.parent.class {
							rt.Fatalf("%s: sent %q, called %q, want %q", method.Name(), typed, named, want)
						}
					}
				}
			},
		})
		for _, o := range objects {
			o.Release()
		}
		for _, l := range slices.Backward(classes) {
			ok(rt, l.class.Dispose())
		}
	})
}
