package kin

import (
	"context"
	"fmt"
	"io"
	"math"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

type (
	animal struct {
		Object
		Legs int `kin:"legs" default:"4"`
		log  []string
	}
	dog   struct{ animal }
	puppy struct{ dog }
)

func (d *dog) Write(p []byte) (int, error) { return len(p), nil }

var (
	speak = NewMethod[animal, string, string]("speak")
	fetch = NewMethod[Object, Void, int]("fetch")
	breed = NewMethod[Class, Void, string]("breed")
	sound = NewKey[string](Assigned)

	pet = DefineInterface("t-pet", func(c *Def[Object]) { c.Require(speak); c.Optional(fetch) })

	// Children come first, since the order must not matter.
	puppyClass = Define("t-puppy", func(c *Def[puppy]) {
		c.OnInit(func(p *puppy) { p.log = append(p.log, "init puppy") })
		Implement(c, speak, func(p *puppy, ctx context.Context, s string) (string, error) {
			out, err := Super(ctx, speak, p, s)
			return out + "!", err
		})
		Override(c.Meta(), breed, func(k *Class, ctx context.Context, _ Void, next Func[Class, Void, string]) (string, error) {
			s, err := next(k, ctx, Void{})
			return "young " + s, err
		})
	})
	dogClass = Define("t-dog", func(c *Def[dog]) {
		c.Doc("barks")
		c.Adopt(pet)
		SetData(c, sound, "woof")
		c.OnFinalize(func(d *dog) { d.log = append(d.log, "final dog") })
		Implement(c, speak, func(d *dog, _ context.Context, s string) (string, error) {
			noise, _ := sound.Data(d.Class())
			return noise + s, nil
		})
		c.Variant("t-tripod", func(c *Def[dog]) { c.Default("legs", 3); SetData(c, sound, "yip") })
	})
	animalClass = Define("t-animal", func(c *Def[animal]) {
		c.Abstract()
		c.Require(speak)
		c.Reserve("later")
		c.OnInit(func(a *animal) { a.log = append(a.log, "init animal") })
		c.OnPostInit(func(a *animal) { a.log = append(a.log, "post animal") })
		c.OnFinalize(func(a *animal) { a.log = append(a.log, "final animal") })
		c.OnSubclass(func(sub *Def[animal]) { SetData(sub, sound, sub.Class().Name()) })
		Implement(c.Meta(), breed, func(k *Class, _ context.Context, _ Void) (string, error) { return k.Name(), nil })
	})
)

func TestClassDescription(t *testing.T) {
	is(t, value(Lookup("t-dog")), dogClass)
	is(t, dogClass.Parent(), animalClass)
	is(t, dogClass.Doc(), "barks")
	is(t, dogClass.Type(), reflect.TypeFor[dog]())
	is(t, ClassFor(reflect.TypeFor[*dog]()), dogClass)
	is(t, slices.Contains(dogClass.Subclasses(), puppyClass), true)
	is(t, puppyClass.Is(pet) && puppyClass.Is(animalClass) && !animalClass.Is(pet) && !dogClass.Is(puppyClass), true)
	is(t, dogClass.Module().ID(), "github.com/kin/kin")
	refused(t, errOf(Lookup("t-dgo")), ErrNoClass, `did you mean "t-dog"`)
	refused(t, errOf(NewByName("t-animal")), ErrAbstract)
	refused(t, errOf(NewByName("t-pet")), ErrAbstract)
	is(t, animalClass.Instances(), 0)
}

func TestHooksChainAndCounts(t *testing.T) {
	before, inUse := puppyClass.Instances(), animalClass.UseCount()
	p := New[puppy]()
	is(t, puppyClass.Instances(), before+1)
	is(t, animalClass.UseCount(), max(1, inUse))
	p.Release()
	is(t, puppyClass.Instances(), before)
	is(t, strings.Join(p.log, ", "), "init animal, init puppy, post animal, final dog, final animal")
	is(t, StateOf(p), Finalized)
	refused(t, errOf(speak.Send(bg, &p.animal, "")), ErrFinalized)
	refused(t, errOf(Call(bg, p, "speak", "")), ErrFinalized)
}

func TestVariantsAndClassData(t *testing.T) {
	tripod := newOf[dog](t, value(Lookup("t-tripod")))
	is(t, tripod.Legs, 3)
	is(t, value(speak.Send(bg, &tripod.animal, "")), "yip")
	is(t, newOf[dog](t, dogClass).Legs, 4)
	is(t, value(speak.Send(bg, newOf[animal](t, dogClass), "")), "woof")
	is(t, value(speak.Send(bg, newOf[animal](t, puppyClass), "?")), "t-puppy?!")
}

func TestMetaclasses(t *testing.T) {
	is(t, value(breed.Send(bg, dogClass, Void{})), "t-dog")
	is(t, value(Call(bg, puppyClass, "breed", nil)), any("young t-puppy"))
	is(t, dogClass.Class().IsMeta() && dogClass.Class().Parent() == animalClass.Class(), true)
	base := freshClass[dog](t, dogClass, nil)
	sub := freshClass[dog](t, base, nil)
	is(t, value(breed.Send(bg, sub, Void{})), sub.Name())
	value(Extend(base, func(c *Def[dog]) {
		Implement(c.Meta(), breed, func(*Class, context.Context, Void) (string, error) { return "mixed", nil })
	}))
	is(t, value(breed.Send(bg, sub, Void{}))+value(breed.Send(bg, dogClass, Void{})), "mixedt-dog")
	is(t, sub.Class().Name() == sub.Name() && sub.Class().Parent() == base.Class(), true)
	refused(t, errOf(Subclass(dogClass, freshName("x"), func(c *Def[dog]) { c.Meta().Require(fetch) })), ErrNoMethod, "class method")
	dogClass.Retain()
	dogClass.Release()
	dogClass.Release()
	is(t, RetainCount(dogClass), 0)
	is(t, TryRetain(dogClass), true)
	refused(t, errOf(dogClass.Class().New()), ErrAbstract)
}

func TestCasts(t *testing.T) {
	p := newOf[puppy](t, puppyClass)
	for range 2 { // the second time from the cache
		d, isDog := As[*dog](&p.Object)
		w, isWriter := As[io.Writer](&p.Object)
		o, isObject := As[*Object](&p.Object)
		x, isAny := As[any](&p.Object)
		is(t, isDog && d == &p.dog && isWriter && w == io.Writer(p) && isObject && o == &p.Object && isAny && x == any(p), true)
		other, isPart := As[*part](&p.Object)
		r, isReader := As[io.Reader](&p.Object)
		is(t, isPart || other != nil || isReader || r != nil, false)
	}
	_, fromNil := As[*dog](nil)
	is(t, fromNil, false)
	is(t, Is(p, "t-pet") && Is(p, "object") && !Is(p, "t-part") && !Is(p, "nothing"), true)
	panics(t, "pointer or interface", func() { As[int](&p.Object) })
	panics(t, "pointer or interface", func() { As[[9]int](&p.Object) })
}

func TestExpose(t *testing.T) {
	var b *strings.Builder
	c := freshClass(t, partClass, func(c *Def[part]) { Expose(c, func(*part) *strings.Builder { return b }) })
	o := newOf[Object](t, c)
	_, early := As[io.Writer](o)
	is(t, early, false)
	b = new(strings.Builder)
	w, _ := As[io.Writer](o)
	fmt.Fprint(w, "hi")
	got, _ := As[*strings.Builder](o)
	is(t, got.String(), "hi")
	is(t, c.AssignableTo(reflect.TypeFor[io.Writer]()) && !partClass.AssignableTo(reflect.TypeFor[io.Writer]()), true)
}

func TestDefinitionMistakes(t *testing.T) {
	type notFirst struct {
		n int
		Object
	}
	type byPointer struct{ *Object }
	type badTag struct {
		Object
		N int `kin:"n,requierd"`
	}
	type badType struct {
		Object
		C chan int `kin:"c"`
	}
	type pointerField struct {
		Object
		P *part `kin:"p"`
	}
	type mute struct{ animal }
	type shadow struct {
		part
		N int `kin:"level"`
	}
	_ = notFirst{}.n
	panics(t, "first field", func() { Define[notFirst](freshName("x"), nil) })
	panics(t, "first field", func() { Define[byPointer](freshName("x"), nil) })
	panics(t, `did you mean "required"`, func() { Define[badTag](freshName("x"), nil) })
	panics(t, "chan int", func() { Define[badType](freshName("x"), nil) })
	panics(t, "kin.Link", func() { Define[pointerField](freshName("x"), nil) })
	panics(t, "must implement speak", func() { Define[mute](freshName("x"), nil) })
	panics(t, "already declared", func() { Define[shadow](freshName("x"), nil) })
	panics(t, "already defined", func() { Define[mute]("t-dog", nil) })
	panics(t, "already class", func() { Define[dog](freshName("x"), nil) })
	panics(t, "no class is defined", func() { New[mute]() })
	refused(t, errOf(Subclass(partClass, freshName("x"), func(c *Def[part]) { c.Adopt(pet) })), ErrNoMethod)
	refused(t, errOf(Subclass(partClass, freshName("x"), func(c *Def[dog]) {})), ErrType)
	refused(t, errOf(Subclass(partClass, freshName("x"), func(c *Def[part]) {
		Implement(c, speak, func(*part, context.Context, string) (string, error) { return "", nil })
	})), ErrType, "speak")
	refused(t, errOf(Subclass(dogClass, freshName("x"), func(c *Def[dog]) {
		Implement(c, NewMethod[dog, int, int]("speak"), func(*dog, context.Context, int) (int, error) { return 0, nil })
	})), ErrType, "speak(int) int", "speak(string) string")
	var kept *Def[dog]
	freshClass(t, dogClass, func(c *Def[dog]) { kept = c })
	panics(t, "outside the function", kept.Abstract)
}

type (
	undefinedBase struct{ Object }
	orphan        struct{ undefinedBase }
)

var orphanOnce sync.Once

func TestCheckNamesWhatIsMissing(t *testing.T) {
	orphanOnce.Do(func() {
		Define[orphan]("t-orphan", nil)
		refused(t, Check(), ErrNoClass, "t-orphan", "undefinedBase")
		refused(t, errOf(NewByName("t-orphan")), ErrNoClass, "incomplete")
		Define[undefinedBase]("t-late-base", nil)
	})
	ok(t, Check())
	is(t, newOf[Object](t, value(Lookup("t-orphan"))).Class().Parent().Name(), "t-late-base")
}

func TestSubclassExtendDispose(t *testing.T) {
	base := freshClass[dog](t, dogClass, nil)
	sub := freshClass[dog](t, base, nil)
	o := value(sub.New())
	is(t, RespondsTo(o, "fetch"), false)
	undo := value(Extend(base, func(c *Def[dog]) {
		Implement(c, fetch, func(d *dog, _ context.Context, _ Void) (int, error) { return d.Legs, nil })
		c.Property(Stored[Var[int]](`age default:"7"`))
	}))
	is(t, value(fetch.Send(bg, o, Void{})), 4)
	is(t, RespondsTo(o, "fetch"), true)
	is(t, value(Get[int](o, "age")), 7)
	twin := value(base.Duplicate(freshName("twin")))
	undo()
	undo()
	refused(t, errOf(fetch.Send(bg, o, Void{})), ErrNoMethod)
	refused(t, errOf(Get[int](o, "age")), ErrNoProperty)
	is(t, twin.Parent(), dogClass)
	is(t, value(fetch.Send(bg, newOf[Object](t, twin), Void{})), 4)

	ok(t, base.RemoveProperty("legs"))
	refused(t, errOf(Get[int](o, "legs")), ErrNoProperty)
	is(t, value(Get[int](newOf[Object](t, dogClass), "legs")), 4)

	refused(t, base.Dispose(), ErrInUse, "subclass")
	refused(t, sub.Dispose(), ErrInUse, "1 instances")
	refused(t, dogClass.Dispose(), ErrInUse)
	o.Release()
	ok(t, sub.Dispose())
	ok(t, base.Dispose())
	refused(t, errOf(sub.New()), ErrUnloaded)
	refused(t, errOf(Lookup(sub.Name())), ErrNoClass)
}

func TestDisposeRacingNewHasOneWinner(t *testing.T) {
	for range 300 {
		c := freshClass[part](t, partClass, nil)
		var o *Object
		var made, disposed error
		var wg sync.WaitGroup
		wg.Go(func() { o, made = c.New() })
		wg.Go(func() { disposed = c.Dispose() })
		wg.Wait()
		if (made == nil) == (disposed == nil) {
			t.Fatalf("New: %v; Dispose: %v", made, disposed)
		}
		if made == nil {
			o.Release()
			ok(t, c.Dispose())
		}
	}
}

func TestSetClass(t *testing.T) {
	a, tripod := freshClass[dog](t, dogClass, nil), value(Lookup("t-tripod"))
	d := newOf[animal](t, a)
	value(speak.Wrap(d, suffix("+")))
	ok(t, SetClass(d, tripod))
	is(t, d.Class(), tripod)
	is(t, a.Instances(), 0)
	is(t, value(speak.Send(bg, d, "")), "yip+")
	refused(t, SetClass(d, puppyClass), ErrType)
}

func TestIndexedStorageIsSeenByTheCollector(t *testing.T) {
	types := func() (n int) {
		indexedTypes.Range(func(_, _ any) bool { n++; return true })
		return n
	}
	before := types()
	var all []*dog
	for n := range 600 {
		d := NewIndexed[dog, *int](n)
		for i := range n {
			Indexed[*int](d)[i] = new(i)
		}
		all = append(all, d)
	}
	runtime.GC()
	for n, d := range all {
		elems := Indexed[*int](d)
		is(t, len(elems) == n && cap(elems) == n && (n == 0 || *elems[n-1] == n-1) && d.Legs == 4, true)
		is(t, Indexed[int](d) == nil, true)
		d.Release()
	}
	is(t, types()-before <= 40, true)
}

func TestWeakAndAssociatedValues(t *testing.T) {
	holder, held, replaced := New[part](), New[part](), New[part]()
	weak := MakeWeak(holder)
	Defer(holder, func() error { is(t, weak.Acquire(), nil); return nil })
	got := weak.Acquire()
	is(t, got, holder)
	got.Release()

	friend, list := NewKey[*part](Retained), NewKey[[]int](Copied)
	friend.Set(holder, replaced)
	friend.Set(holder, held)
	replaced.Release()
	held.Release()
	is(t, StateOf(replaced) == Finalized && StateOf(held) == Created, true)
	numbers := []int{1}
	list.Set(holder, numbers)
	numbers[0] = 2
	kept, _ := list.Get(holder)
	is(t, kept[0], 1)
	list.Delete(holder)
	_, still := list.Get(holder)
	is(t, still, false)

	holder.Release()
	is(t, StateOf(held), Finalized)
	is(t, weak.Acquire(), nil)
	is(t, TryRetain(holder), false)
}

func TestReleaseBelowBreaksACycle(t *testing.T) {
	a, b, other := New[part](), New[part](), NewKey[*part](Retained)
	other.Set(a, b)
	other.Set(b, a)
	b.Release()
	a.Retain()
	ReleaseBelow(a, 2)
	is(t, StateOf(a), Created)
	ReleaseBelow(a, 2)
	is(t, a.finals.Load() == 1 && b.finals.Load() == 1, true)
}

func TestManyClassesAndSelectorsStaySmall(t *testing.T) {
	const n = 10_000
	heap := func() int {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int(m.HeapAlloc)
	}
	before := heap()
	methods := make([]*Method[part, int, int], n)
	base := freshClass(t, partClass, func(c *Def[part]) {
		for i := range methods {
			methods[i] = NewMethod[part, int, int](fmt.Sprint("m", i))
			Implement(c, methods[i], func(_ *part, _ context.Context, x int) (int, error) { return x + i, nil })
		}
	})
	var classes []*Class
	for i := range n {
		c := freshClass(t, base, func(c *Def[part]) {
			Implement(c, methods[i], func(*part, context.Context, int) (int, error) { return -1, nil })
		})
		p, _ := As[*part](value(c.New()))
		for k := range 8 {
			other := (i + 1 + k*977) % n
			is(t, value(methods[other].Send(bg, p, 1)), other+1)
		}
		is(t, value(methods[i].Send(bg, p, 1)), -1)
		p.Release()
		classes = append(classes, c)
	}
	if grown := heap() - before; grown > 100<<20 {
		t.Errorf("the heap grew by %d MiB", grown>>20)
	}
	for _, c := range slices.Backward(classes) {
		ok(t, c.Dispose())
	}
	ok(t, base.Dispose())
}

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

func TestIndexedStorageOfARunTimeClass(t *testing.T) {
	c := freshClass[part](t, partClass, nil)
	o := value(c.NewIndexed(reflect.TypeFor[string](), 9))
	defer o.Release()
	is(t, o.Class(), c)
	is(t, cap(Indexed[string](o)), 9)
	is(t, Indexed[int](o) == nil, true)
	refused(t, errOf(c.NewIndexed(reflect.TypeFor[int](), -1)), nil, "cannot allocate")
	refused(t, errOf(c.NewIndexed(reflect.TypeFor[int](), math.MaxInt)), nil, "cannot allocate")
	refused(t, errOf(c.Class().NewIndexed(reflect.TypeFor[int](), 1)), ErrAbstract)
}

func TestNearestExposureWins(t *testing.T) {
	exposing := func(text string) func(*Def[part]) {
		return func(c *Def[part]) { Expose(c, func(*part) io.Reader { return strings.NewReader(text) }) }
	}
	read := func(c *Class) string {
		r, _ := As[io.Reader](&newOf[part](t, c).Object)
		return string(value(io.ReadAll(r)))
	}
	upper := freshClass(t, partClass, exposing("upper"))
	lower := freshClass(t, upper, exposing("lower"))
	undo := value(Extend(upper, exposing("extension")))
	is(t, read(upper)+" "+read(lower), "extension lower")
	undo()
	is(t, read(upper), "upper")
}

func TestUndoBlocksNoLaterChange(t *testing.T) {
	needed := NewMethod[part, Void, Void]("needed")
	c := freshClass[part](t, partClass, nil)
	undo := value(Extend(c, func(d *Def[part]) {
		d.Property(Stored[int]("n"))
		Implement(d, needed, func(*part, context.Context, Void) (Void, error) { return Void{}, nil })
	}))
	value(Extend(c, func(d *Def[part]) { d.Require(needed) }))
	sub := freshClass(t, c, func(d *Def[part]) { d.Default("n", 3) })
	undo()
	undo = value(Extend(c, func(d *Def[part]) { d.Property(Stored[string]("n")) }))
	is(t, value(Get[string](newOf[part](t, sub), "n")), "")
	undo()
	value(Extend(c, func(d *Def[part]) { d.Property(Stored[int]("n")) }))
	is(t, value(Get[int](newOf[part](t, sub), "n")), 3)

	refused(t, errOf(Extend(c, func(d *Def[part]) { d.Meta().Require(NewMethod[Class, Void, Void]("make")) })), ErrNoMethod, "class method")
	value(Extend(c, func(d *Def[part]) { d.OnSubclass(func(d *Def[part]) { d.Abstract() }) }))
	refused(t, errOf(Subclass[part](c, freshName("sub"), nil)), nil, "only to a new class")
}

// A list remembers its items as their type, which must not outlast a change in how they cast.
func TestListsFollowWhatItemsExpose(t *testing.T) {
	exposed := time.Second
	c := freshClass(t, partClass, func(c *Def[part]) { Expose(c, func(*part) *time.Duration { return new(exposed) }) })
	holder := newOf[Object](t, freshClass(t, partClass, func(c *Def[part]) {
		c.Property(Stored[Links[fmt.Stringer]]("from"), Stored[Links[*part]]("parts"))
	}))
	item, plain := newOf[part](t, c), freshClass[part](t, partClass, nil)
	from := value(FieldOf[Links[fmt.Stringer]](holder, "from"))
	ok(t, from.Set(item))
	is(t, fmt.Sprint(slices.Collect(from.Get().All())), "[1s]")
	exposed = time.Minute
	is(t, fmt.Sprint(slices.Collect(from.Get().All())), "[1m0s]")

	parts, inner := value(FieldOf[Links[*part]](holder, "parts")), newOf[part](t, plain)
	ok(t, parts.Set(inner))
	is(t, slices.Collect(parts.Get().All())[0], inner)
	undo := value(Extend(plain, func(c *Def[part]) { Expose(c, func(*part) *part { return item }) }))
	is(t, slices.Collect(parts.Get().All())[0], item)
	undo()
	is(t, slices.Collect(parts.Get().All())[0], inner)
}
