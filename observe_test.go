package kin

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func noting[T any](j *journal, prefix string) func(old, now T) {
	return func(old, now T) { j.note("%s%v>%v", prefix, old, now) }
}

func TestObserversSeeAnUnbrokenChain(t *testing.T) {
	testChain(t, func(n int) int { return n })
	testChain(t, strconv.Itoa)
}

func testChain[T comparable](t *testing.T, make func(int) T) {
	synctest.Test(t, func(t *testing.T) {
		var v Var[T]
		var last [3]T // unsynchronised, so the race detector sees any overlap
		var inside atomic.Int32
		for i := range last {
			v.Observe(func(old, now T) {
				if inside.Add(1) != 1 || old != last[i] || old == now {
					t.Errorf("observer %d got %v>%v after %v", i, old, now, last[i])
				}
				last[i] = now
				inside.Add(-1)
			})
		}
		for g := range 8 {
			go func() {
				for i := range 20_000 {
					ok(t, v.Set(make(g*20_000+i+1)))
				}
			}()
		}
		synctest.Wait()
		is(t, last, [3]T{v.Get(), v.Get(), v.Get()})
	})
}

func TestSetFromAnObserverComesAfter(t *testing.T) {
	p, j := newOf[part](t, partClass), new(journal)
	p.Level.Observe(noting[int](j, "a"))
	p.Level.Observe(func(_, now int) {
		if now == 1 {
			ok(t, p.Level.Set(2))
		}
	})
	value(Observe(p, "level", noting[any](j, "b")))
	ok(t, p.Level.Set(1))
	ok(t, p.Level.Set(2))
	is(t, j.take(), "a0>1, b0>1, a1>2, b1>2")
}

func TestLongFeedbackMovesToAGoroutine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var v Var[int]
		gate := make(chan struct{})
		v.Observe(func(_, now int) {
			if now == 50 {
				<-gate // would deadlock the setter
			}
			if now < 100 {
				ok(t, v.Set(now+1))
			}
		})
		ok(t, v.Set(1))
		close(gate)
		synctest.Wait()
		is(t, v.Get(), 100)
	})
}

func TestObserveOptions(t *testing.T) {
	root, _ := newTree(t)
	owner, j := addPart(t, root, "owner"), new(journal)
	var v Var[[]int]
	ok(t, v.Set([]int{1}))
	v.Observe(noting[[]int](j, ""), Initial(), Until(owner))
	ok(t, v.Set([]int{1}))
	ok(t, v.Set([]int{2}))
	ok(t, Remove(bg, owner))
	ok(t, v.Set([]int{3}))
	v.Observe(noting[[]int](j, "late"), Until(owner))
	ok(t, v.Set([]int{4}))
	is(t, j.take(), "[1]>[1], [1]>[2]")
}

func TestCancelFromInside(t *testing.T) {
	var v Var[int]
	j := new(journal)
	var first, second func()
	first = v.Observe(func(_, _ int) { j.note("first"); first(); second(); first() })
	second = v.Observe(func(_, _ int) { j.note("second") })
	v.Observe(func(_, _ int) { j.note("third") })
	ok(t, v.Set(1))
	ok(t, v.Set(2))
	is(t, j.take(), "first, third, third")
}

func TestBrokenObserverDoesNotWedge(t *testing.T) {
	log := new(journal)
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(log, nil)))
	synctest.Test(t, func(t *testing.T) {
		var v Var[int]
		j := new(journal)
		v.Observe(func(_, now int) {
			if now == 1 {
				panic("broken")
			} else if now == 2 {
				runtime.Goexit()
			}
		})
		v.Observe(noting[int](j, ""))
		for n := 1; n <= 3; n++ {
			go v.Set(n)
			synctest.Wait()
		}
		is(t, j.take(), "0>1, 1>2, 2>3")
	})
	is(t, strings.Contains(log.take(), "broken"), true)
}

func TestUpdateIsAtomic(t *testing.T) {
	var n Var[int]
	var s Var[string]
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for range 500 {
				ok(t, n.Update(func(x int) int { return x + 1 }))
				ok(t, s.Update(func(x string) string { return x + "." }))
			}
		})
	}
	wg.Wait()
	is(t, n.Get() == 2000 && len(s.Get()) == 2000, true)
}

func TestComputedAndBatch(t *testing.T) {
	s, j := newOf[settings](t, settingsClass), new(journal)
	value(Observe(s, "double", noting[any](j, "double ")))
	value(Observe(s, "small", noting[any](j, "small ")))
	s.Mode.Observe(func(_, now string) { j.note("%s with %v", now, s.Wait.Get()) })
	ok(t, s.Wait.Set(2*time.Second))
	is(t, j.take(), "double 2s>4s")
	Batch(s, func() {
		ok(t, s.Mode.Set("b"))
		Batch(s, func() { ok(t, Set(s, "double", 6*time.Second)) })
		ok(t, s.Wait.Set(4*time.Second))
		ok(t, Set(s, "small", 1))
		ok(t, Set(s, "small", 2))
		is(t, j.take(), "")
	})
	is(t, j.take(), "double 4s>8s, b with 4s, small 0>2")
	refused(t, errOf(Observe(s, "dubble", nil)), ErrNoProperty, "double")
}

func TestKeyPathFollowsSwaps(t *testing.T) {
	root, _ := newTree(t)
	a, b, c, j := addPart(t, root, "a"), addPart(t, root, "b"), addPart(t, root, "c"), new(journal)
	ok(t, join(b.Level.Set(1), c.Level.Set(2)))
	cancel := value(Observe(root, "a/peer/level", noting[any](j, ""), Initial()))
	ok(t, a.Peer.Set(b))
	ok(t, b.Level.Set(3))
	ok(t, a.Peer.Set(c))
	ok(t, b.Level.Set(4))
	is(t, b.Level.own().observers.Empty(), true)
	ok(t, a.Peer.Set(nil))
	next := New[part]()
	ok(t, next.Peer.Set(b))
	var change Change
	ok(t, change.Replace(a, next))
	ok(t, change.Commit(bg))
	is(t, j.take(), "<nil>><nil>, <nil>>1, 1>3, 3>2, 2><nil>, <nil>>4")
	cancel()
	is(t, b.Level.own().observers.Empty() && len(next.ensureObservations().listeners) == 0, true)
	refused(t, errOf(Observe(root, "a/peer/levle", nil)), ErrNoProperty, "level")
}

func TestValuesIterates(t *testing.T) {
	p := newOf[part](t, partClass)
	ctx, cancel := context.WithCancel(bg)
	defer cancel()
	var got []any
	for n := range p.Level.Values(ctx) {
		if got = append(got, n); n == 2 {
			break
		}
		ok(t, p.Level.Set(n+1))
	}
	for n := range value(Values(ctx, p, "level")) {
		got = append(got, n)
		cancel()
	}
	is(t, fmt.Sprint(got), "[0 1 2 2]")
	is(t, p.Level.own().observers.Empty(), true)
}

func TestBindings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var n, m Var[int]
		var s Var[string]
		both := BindBoth(&n, &s, func(x int) (string, error) { return strconv.Itoa(x), nil }, strconv.Atoi)
		is(t, s.Get(), "0")
		ok(t, s.Set("007"))
		is(t, n.Get() == 7 && s.Get() == "007", true)
		ok(t, n.Set(8))
		is(t, s.Get(), "8")
		ok(t, s.Set("x"))
		<-both.Done()
		refused(t, both.Err(), strconv.ErrSyntax)

		next := func(x int) (int, error) { return x + 1, nil }
		there := Bind(&m, &n, next)
		is(t, m.Get(), 9)
		back := Bind(&n, &m, next)
		synctest.Wait()
		refused(t, join(there.Err(), back.Err()), ErrCycle)
		there.Cancel()
		back.Cancel()
		is(t, n.own().observers.Empty() && m.own().observers.Empty(), true)
	})
}

func TestSignalsAreNeverMerged(t *testing.T) {
	p, j := newOf[part](t, partClass), new(journal)
	cancel := p.Pulse.Connect(func(n int) {
		if j.note("%d", n); n == 1 {
			p.Pulse.Emit(2)
		}
	})
	value(Connect(p, "pulse", func(n any) { j.note("named %v", n) }))
	p.Pulse.Emit(1)
	cancel()
	ok(t, Emit(p, "pulse", int8(3)))
	ok(t, Emit(p, "pulse", 3))
	is(t, j.take(), "1, 2, named 2, named 1, named 3, named 3")
	refused(t, Emit(p, "level", 1), ErrType)
	refused(t, errOf(Get[int](p, "pulse")), ErrType)
}

func TestWatchSubtree(t *testing.T) {
	root, _ := newTree(t)
	top, outside, j := addPart(t, root, "top"), addPart(t, root, "outside"), new(journal)
	cancel := Watch(top, Added|Removed|StateChanged|ValueChanged, func(e Event) {
		switch e.Kind {
		case Added:
			j.note("+%s", e.Path)
		case Removed:
			j.note("-%s", e.Path)
		case StateChanged:
			j.note("%s %v", e.Path, e.State)
		default:
			j.note("%s %s %v>%v", e.Path, e.Property, e.Old, e.Now)
		}
	})
	broken := New[part]()
	addPart(t, broken, "inner")
	broken.up = func(context.Context) error { return errBoom }
	refused(t, Add(bg, top, "broken", broken), errBoom)
	ok(t, outside.Level.Set(1))
	is(t, j.take(), "")

	a := New[part]()
	b := addPart(t, a, "b")
	ok(t, Add(bg, top, "a", a))
	ok(t, b.Level.Set(2))
	is(t, j.take(), "+/top/a, +/top/a/b, /top/a/b realized, /top/a realized, /top/a/b level 0>2")
	ok(t, Remove(bg, a))
	ok(t, b.Level.Set(3))
	is(t, j.take(), "-/top/a/b, -/top/a, /top/a unrealized, /top/a/b unrealized, /top/a finalized, /top/a/b finalized")
	cancel()
	ok(t, top.Level.Set(1))
	is(t, j.take(), "")
}

func TestBindingOutlastsManyToggles(t *testing.T) {
	var a, b Var[bool]
	same := func(x bool) (bool, error) { return x, nil }
	bound := BindBoth(&a, &b, same, same)
	for i := range 1000 {
		a.Set(true)
		a.Set(false)
		b.Set(true)
		b.Set(false)
		if err := bound.Err(); err != nil {
			t.Fatal(i, err)
		}
	}
}

func heard[T any](t *testing.T, x, y T) {
	var v Var[T]
	v.Set(x)
	n := 0
	v.Observe(func(_, _ T) { n++ })
	v.Set(y)
	if n != 1 {
		t.Errorf("%T: %d calls", x, n)
	}
}

func TestEveryRealChangeIsHeard(t *testing.T) {
	type hidden struct{ a, b int }
	type half struct {
		Name string
		n    int
	}
	type tagged struct {
		Name string `kin:"name"`
		Skip int    `kin:"-"`
	}
	heard(t, errors.New("a"), errors.New("b"))
	heard(t, fmt.Errorf("a%w", errBoom), fmt.Errorf("b%w", errBoom))
	heard(t, hidden{1, 2}, hidden{3, 4})
	heard(t, &hidden{1, 2}, &hidden{3, 4})
	heard(t, half{"a", 2}, half{"a", 4})
	heard(t, tagged{"a", 2}, tagged{"a", 4})
	heard(t, New[part](), New[part]())
	heard(t, []*part{New[part]()}, []*part{New[part]()})
	heard(t, []*Object{&New[part]().Object}, []*Object{&New[part]().Object})
	heard(t, slog.New(slog.DiscardHandler), slog.Default())
	heard(t, make(chan int), make(chan int))
}

func TestPanickingResolveHookIsNotRetried(t *testing.T) {
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.DiscardHandler))
	p, q := New[part](), New[part]()
	broken, calls := false, 0
	d := Stored[Var[int]]("via")
	d.Resolve = func(*Object) *Object {
		if broken {
			if calls++; calls < 200 {
				panic("resolve")
			}
		}
		return &q.Object
	}
	ok(t, AddProperty(p, d))
	value(Observe(p, "via/level", func(_, _ any) {}))
	broken = true
	q.Level.Set(1)
	if calls > 20 {
		t.Errorf("retried %d times, recursively", calls)
	}
}

func TestObserverPanicsGoToTheTreesLogger(t *testing.T) {
	root, _ := newTree(t)
	log := new(journal)
	Provide(root, slog.New(slog.NewTextHandler(log, nil)))
	p := addPart(t, root, "p")
	ok(t, AddProperty(p, Stored[Var[int]]("own")))
	ok(t, AddProperty(p, Stored[Var[int]]("pin,secret")))
	ok(t, AddProperty(p, Alias[int]("alias", "pin")))
	type plain struct {
		Object
		Tagged   Var[int] `kin:"tagged"`
		Untagged Var[int]
	}
	if ClassFor(reflect.TypeFor[plain]()) == nil {
		Define[plain]("t-plain-vars", nil)
	}
	q := New[plain]()
	ok(t, Add(bg, root, "q", q))
	var loose Var[int]
	const n = 0x654321
	typed := func(_, now int) { panic(now) }
	untyped := func(_, now any) { panic(now) }
	for _, c := range []struct {
		cancel  func()
		change  func() error
		subject string
	}{
		{q.Tagged.Observe(typed), func() error { return q.Tagged.Set(n) }, "path=/q property=tagged panic=6636321"},
		{q.Untagged.Observe(typed), func() error { return q.Untagged.Set(n) }, "path=/q panic=6636321"},
		{loose.Observe(typed, Until(p)), func() error { return loose.Set(n) }, "path=/p panic=6636321"},
		{value(Observe(p, "own", untyped)), func() error { return Set(p, "own", n) }, "path=/p property=own panic=6636321"},
		{value(Observe(p, "peer", untyped)), func() error { return Set(p, "peer", addPart(t, root, "r")) }, "path=/p property=peer"},
		{Watch(q, Added, func(Event) { panic(n) }), func() error { return Add(bg, q, "s", New[part]()) }, "path=/q panic=6636321"},
	} {
		ok(t, c.change())
		c.cancel()
		refused(t, errors.New(log.take()), nil, "observer panicked", c.subject, "observe_test.go")
	}
	for i, name := range []string{"pin", "alias"} {
		cancel := value(Observe(p, name, untyped))
		ok(t, Set(p, "pin", n+i))
		cancel()
		text := log.take()
		refused(t, errors.New(text), nil, "property="+name, "withheld", "observe_test.go")
		is(t, strings.Contains(text, "663632") || strings.Contains(text, "0x65432"), false)
	}
}

func TestSignalsAndAliasesKeepTheirRules(t *testing.T) {
	even := func(n int) error {
		if n%2 != 0 {
			return errBoom
		}
		return nil
	}
	root, _ := newTree(t)
	log := new(journal)
	Provide(root, slog.New(slog.NewTextHandler(log, nil)))
	class := freshClass(t, partClass, func(c *Def[part]) {
		c.Property(
			Stored[Signal[int]](`beep range:"0..5"`),
			Alias[int64](`low range:"0..5"`, "level"),
			Alias[int]("lower", "low"),
			Alias[int](`quiet range:"0..2"`, "beep"),
		)
		Validate(c, "pulse", even)
		Validate(c, "lower", even)
	})
	p, _ := As[*part](value(class.New()))
	ok(t, Add(bg, root, "p", p))
	var heard []any
	value(Connect(p, "beep", func(v any) { heard = append(heard, v) }))
	p.Pulse.Connect(func(v int) { heard = append(heard, v) })

	refused(t, Set(p, "low", 6), nil, "out of range")
	refused(t, Set(p, "lower", 6), nil, "out of range")
	refused(t, Set(p, "lower", 3), errBoom)
	refused(t, new(Change).Set(p, "low", 6), nil, "out of range")
	ok(t, Set(p, "lower", 4))
	is(t, p.Level.Get(), 4)
	ok(t, Set(p, "level", 7))

	refused(t, Emit(p, "beep", 6), nil, "out of range")
	refused(t, Emit(p, "quiet", 3), nil, "out of range")
	refused(t, Emit(p, "pulse", 1), errBoom)
	p.Pulse.Emit(3)
	refused(t, errors.New(log.take()), nil, "signal refused", "property=pulse")
	ok(t, Emit(p, "beep", 5))
	p.Pulse.Emit(2)
	is(t, fmt.Sprint(heard), "[5 2]")
}

func TestObserversOfAListKeepWhatTheyWereTold(t *testing.T) {
	root, _ := newTree(t)
	top, a, b := addPart(t, root, "top"), addPart(t, root, "a"), addPart(t, root, "b")
	var told [][]*Object
	defer Watch(top, ValueChanged, func(e Event) {
		if e.Object == &top.Object {
			told = append(told, e.Old.([]*Object), e.Now.([]*Object))
		}
	})()
	first := addPart(t, top, "kids[0]")
	addPart(t, top, "kids[1]")
	ok(t, Remove(bg, first))
	addPart(t, top, "kids[2]")
	ok(t, top.Peers.Set(a, b))
	ok(t, top.Peers.Set(a, b))
	ok(t, top.Peers.Set(b, a))
	j := new(journal)
	for _, items := range told {
		j.note("%s", strings.ReplaceAll(strings.Join(pathsOf(items), ""), "/top/kids", ""))
	}
	is(t, j.take(), ", [0], [0], [0][1], [0][1], [1], [1], [1][2], , /a/b, /a/b, /b/a")
}

func TestAppendingToAWatchedListCopiesNothing(t *testing.T) {
	root, _ := newTree(t)
	top, changes, copies := addPart(t, root, "top"), 0, 0
	defer Watch(top, ValueChanged, func(e Event) {
		changes++
		if old, now := e.Old.([]*Object), e.Now.([]*Object); len(old) > 0 && &old[0] != &now[0] {
			copies++
		}
	})()
	for i := range 500 {
		addPart(t, top, fmt.Sprintf("kids[%d]", i))
	}
	if changes != 500 || copies > 20 { // it is copied only when it outgrows its array
		t.Errorf("%d changes made %d copies", changes, copies)
	}
}

func TestOnlyAValueHasADefault(t *testing.T) {
	p := newOf[part](t, partClass)
	for _, def := range []PropertyDef{Alias[int](`other default:"3"`, "level"), Stored[Signal[int]](`beep default:"3"`)} {
		if err := AddProperty(p, def); err == nil || !strings.Contains(err.Error(), "no default") {
			t.Errorf("%s: got %v", def.spec, err)
		}
	}
}

type sluggish struct {
	Object
	n atomic.Int64
}

var _ = Define("t-sluggish", func(c *Def[sluggish]) {
	c.Property(Computed("n", func(s *sluggish) (int64, error) { defer time.Sleep(time.Second); return s.n.Load(), nil }, nil))
})

func TestBriefWatchHearsOfAChangeDuringItsFirstGlance(t *testing.T) {
	bubble(t, func(t *testing.T, root *Object) {
		s := New[sluggish]()
		ok(t, Add(bg, root, "s", s))
		var last any
		time.AfterFunc(100*time.Millisecond, func() { s.n.Store(7); Changed(s, "n") })
		defer Watch(root, ValueChanged|briefLists, func(e Event) { last = e.Now })()
		time.Sleep(time.Minute)
		synctest.Wait()
		is(t, last, any(int64(7)))
	})
}
