package kin

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// Random changes run at once against a tree of stations, under traffic, with hooks
// that fail, panic, stall and call back. The model is what every station must be
// able to rely on; stations check it in their hooks, and the world after each step.

const modelDeadline = time.Minute

var modelSeeds = flag.Int("life.seeds", 60, "how many random histories TestLifeCycleMatchesModel runs")

type world struct {
	t    *testing.T
	root *Object
	tame bool // no hook overruns its deadline, so nothing may be late or lost

	calm atomic.Bool // no hook misbehaves

	mu       sync.Mutex
	random   *rand.Rand
	stations []*station
	pushed   int
	written  map[int]int // how often each item reached the end of its way
	owners   map[string]*station
	keepers  []*station // that have had their state saved
}

func (w *world) pick(n int) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.random.IntN(n)
}

type station struct {
	Object
	To    Link[*station]  `kin:"to"`
	Fixed Link[*station]  `kin:"fixed,fixed"`
	Many  Links[*station] `kin:"many"`
	Loose Link[*station]  `kin:"loose,weak"`

	w *world

	// Guarded by w.mu.
	open, flushed               bool
	users, goroutines           int
	ups, downs, flushes, finals int
	items                       []int
	received                    int // by it and, if it keeps state, its predecessors
}

type (
	soleStation struct{ station }
	keptStation struct {
		station
		memory struct{ Owner, Received int } `state:""` // Owner is a position in world.keepers, from 1
	}
	driverStation struct {
		station
		Provider Link[*Object] `kin:"provider,parent"`
	}
)

var (
	_ = Define("t-station", func(c *Def[station]) {
		c.OnRealize((*station).up)
		c.OnUnrealize((*station).down)
		c.OnDrained((*station).flush)
		c.OnFinalize(func(c *station) { c.check(func() bool { c.finals++; return !c.open }, "finalized while open") })
	})
	_ = Define("t-sole-station", func(c *Def[soleStation]) { c.Exclusive() })
	_ = Define("t-kept-station", func(c *Def[keptStation]) {
		c.OnRealize(func(c *keptStation, _ context.Context) error { c.memory.Received = -1; return nil })
		c.OnPause(func(*keptStation, context.Context) error { return nil })
		c.OnBeforeSave((*keptStation).save)
		c.OnAfterLoad((*keptStation).load)
	})
	_ = Define[driverStation]("t-driver-station", nil)
)

func (w *world) newStation() *station {
	var c *station
	switch w.pick(8) {
	case 3, 4, 5:
		c = &New[keptStation]().station
	case 0, 1:
		c = &New[soleStation]().station
	case 2:
		c = &New[driverStation]().station
	default:
		c = New[station]()
	}
	return w.enrol(c)
}

func (w *world) enrol(c *station) *station {
	c.w = w
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stations = append(w.stations, c)
	return c
}

// check runs holds under the world's lock, and fails the test unless it reports true.
func (c *station) check(holds func() bool, rule string) {
	c.w.mu.Lock()
	defer c.w.mu.Unlock()
	if !holds() {
		c.w.t.Errorf("%s (%s): %s", Path(c), c.Class().Name(), rule)
	}
}

// misbehave is what each hook does besides its job.
func (c *station) misbehave(ctx context.Context) error {
	if c.w.calm.Load() {
		return nil
	}
	switch w := c.w; w.pick(24) {
	case 0:
		return errBoom
	case 1:
		panic(errBoom)
	case 2, 3, 4, 5:
		time.Sleep(time.Duration(w.pick(100)) * time.Millisecond)
	case 6:
		if !w.tame {
			time.Sleep(2 * modelDeadline)
		}
	case 7:
		_, _ = Resolve(c, "a")
		_ = Set(w.anyObject(), "loose", w.anyObject())
	case 8:
		var change Change
		defer change.Discard()
		if !w.tame && change.Remove(w.anyObject()) == nil {
			_ = change.Switch(ctx)
		}
	}
	return nil
}

func (c *station) up(ctx context.Context) error {
	w, path := c.w, Path(c)
	for _, t := range []*station{c.To.Get(), c.Fixed.Get()} {
		c.check(func() bool { return t == nil || t.open || !w.tame || t.downForGood() }, "realized with a link to a closed target")
	}
	c.check(func() bool {
		other := w.owners[path]
		if c.Class().Exclusive() {
			w.owners[path] = c
		}
		was := c.open
		c.open, c.flushed = true, false
		return !was && (!w.tame || !c.Class().Exclusive() || other == nil || other == c || !other.open || other.has(flagRetired))
	}, "opened twice, or beside its exclusive predecessor")
	Defer(c, func() error {
		c.check(func() bool {
			c.open = false
			return c.users == 0 && c.goroutines == 0 && c.flushes == c.ups
		}, "cleaned up while in use, or without its last flush")
		return c.misbehave(bg)
	})
	Go(c, func(ctx context.Context) error {
		c.check(func() bool { c.goroutines++; return c.open }, "its goroutine runs while it is closed")
		defer c.check(func() bool { c.goroutines--; return true }, "")
		<-ctx.Done()
		if w.tame {
			c.send(ctx)
		}
		return nil
	})
	if !w.tame && w.pick(8) == 0 { // as a connection does, it holds its object only once that is going
		Go(c, func(ctx context.Context) error {
			<-ctx.Done()
			c.linger()
			return nil
		})
	}
	if w.pick(6) == 0 && strings.Count(path, "/") < 3 {
		_ = Add(ctx, c, "hooked", w.newStation())
	}
	if err := c.misbehave(ctx); err != nil {
		return err
	}
	c.check(func() bool { c.ups++; return true }, "")
	return nil
}

// linger holds c for longer than any deadline.
func (c *station) linger() {
	if c.w.calm.Load() || !TryRetain(c) {
		return
	}
	c.check(func() bool { c.users++; return true }, "")
	time.AfterFunc(5*modelDeadline, func() {
		c.check(func() bool { c.users--; return true }, "")
		c.Release()
	})
}

func (c *station) down(ctx context.Context) error {
	c.check(func() bool { c.downs++; return c.open && c.downs == c.ups }, "unrealized without a realize")
	return c.misbehave(ctx)
}

func (c *keptStation) save(ctx context.Context) error {
	c.check(func() bool {
		c.w.keepers = append(c.w.keepers, &c.station)
		c.memory.Owner, c.memory.Received = len(c.w.keepers), c.received
		return c.users == 0
	}, "saved while in use")
	if c.w.tame {
		return nil
	}
	return c.misbehave(ctx)
}

func (c *keptStation) load(context.Context) error {
	c.check(func() bool {
		if c.memory.Owner == 0 { // a goroutine overstayed, so it was never saved
			return !c.w.tame
		}
		exact := c.memory.Received == c.w.keepers[c.memory.Owner-1].received
		c.received = c.memory.Received
		return exact || !c.w.tame
	}, "it did not get the state that its predecessor ended with")
	return nil
}

// receive is a call of a user, which takes a while.
func (c *station) receive(items ...int) error {
	c.check(func() bool { c.users++; c.received++; return c.open && !c.flushed }, "used after its last flush")
	time.Sleep(time.Duration(c.w.pick(3)) * time.Millisecond)
	c.check(func() bool { c.users--; c.items = append(c.items, items...); return c.open && !c.flushed }, "flushed while in use")
	return nil
}

// send gives a new item to each target.
func (c *station) send(ctx context.Context) {
	push := func(t *station) error {
		c.w.mu.Lock()
		c.w.pushed++
		item := c.w.pushed
		c.w.mu.Unlock()
		return t.receive(item)
	}
	_ = c.To.Use(ctx, push)
	_ = c.Many.UseEach(ctx, push)
}

func (c *station) flush(ctx context.Context) error {
	var items []int
	c.check(func() bool {
		items, c.items, c.flushed = c.items, nil, true
		c.flushes++
		return c.open && c.users == 0 && c.goroutines == 0 && c.flushes == c.downs
	}, "flushed too early")
	passed := false
	pass := func(t *station) error {
		if passed = t != nil; passed {
			return t.receive(items...)
		}
		return nil
	}
	if c.w.pick(2) == 0 {
		_ = Successor(ctx, c, pass)
	}
	for _, link := range []*Link[*station]{&c.To, &c.Fixed} {
		if passed || link.Get() == nil {
			continue
		}
		err := link.Use(ctx, func(t *station) error {
			c.check(func() bool { return !c.w.tame || StateOf(t) == Realized }, "its last flush found its target out of service")
			return pass(t)
		})
		// Only a target that has failed, or did not come back, may be missing.
		c.check(func() bool { return err == nil || !c.w.tame || errors.Is(err, ErrNoTarget) }, fmt.Sprint("its last flush: ", err))
	}
	c.check(func() bool {
		for i := 0; i < len(items) && !passed; i++ {
			c.w.written[items[i]]++
		}
		return true
	}, "")
	return c.misbehave(ctx)
}

func (w *world) anyObject() *Object {
	all := slices.Collect(Walk(w.root))
	if len(all) == 0 {
		return w.root
	}
	return all[w.pick(len(all))]
}

// change commits a few random edits.
func (w *world) change() {
	var c Change
	defer c.Discard()
	link := func(o Instance, names ...string) {
		for _, name := range names {
			if w.pick(2) == 0 {
				_ = c.Set(o, name, []*Object{w.anyObject()})
			}
		}
	}
	for range 1 + w.pick(3) {
		switch o := w.anyObject(); w.pick(8) {
		case 0, 1, 2:
			fresh := w.newStation()
			if c.Add(o, string(rune('a'+w.pick(5))), fresh) == nil {
				link(fresh, "to", "fixed", "many")
			}
		case 3, 4, 5:
			fresh := w.newStation()
			replace := c.Replace
			if w.pick(3) == 0 {
				replace = c.Restart
			}
			if replace(o, fresh) == nil {
				link(fresh, "to")
			}
		case 6:
			_ = c.Remove(o)
		case 7:
			link(o, "to", "many")
			if o != w.root && w.pick(3) == 0 {
				Fail(o, errBoom)
			}
		}
	}
	ctx, cancel := context.WithCancel(bg)
	defer cancel()
	if w.pick(8) == 0 {
		time.AfterFunc(time.Duration(w.pick(50))*time.Millisecond, cancel)
	}
	err := c.Commit(ctx)
	if p, ok := errors.AsType[*PanicError](err); ok && p.Value != errBoom {
		w.t.Errorf("%v\n%s", p, p.Stack)
	}
}

func (w *world) traffic() {
	if w.pick(4) == 0 {
		_ = SaveState(bg, w.root, io.Discard)
	}
	for range 5 {
		if c, ok := As[*station](w.anyObject()); ok && c.acquire() {
			c.collided()
			c.Release()
			c.send(bg)
		}
	}
}

// checkAtRest checks a tree in which all has had time to happen.
func (w *world) checkAtRest() {
	t := w.t
	if left := Draining(w.root); len(left) > 0 {
		t.Errorf("still draining: %+v", left)
	}
	treeMu.Lock()
	dependencyGraph(nil).Order(w.root.subtree(), func(cycle []*Object) { t.Error(cycleError(cycle)) })
	treeMu.Unlock()
	inTree := map[*Object]bool{}
	for o := range Walk(w.root) {
		inTree[o] = true
	}
	for _, c := range w.stations {
		up := StateOf(c) == Realized
		c.check(func() bool {
			if !inTree[&c.Object] {
				return c.finals == 1 && c.ups == c.flushes && c.items == nil
			}
			return c.finals == 0 && c.open == up && (c.goroutines == 1) == up && (c.ups == c.downs+1) == up
		}, fmt.Sprint("it is ", StateOf(c), ", which does not fit its hooks"))
		if !inTree[&c.Object] {
			continue
		}
		for _, target := range append(slices.Collect(c.Many.Get().All()), c.To.Get(), c.Fixed.Get(), c.Loose.Get()) {
			if target != nil && !inTree[&target.Object] {
				t.Errorf("%s links to %s, which is not in the tree", Path(c), Path(target))
			}
		}
		explained := up
		for o := &c.Object; o != nil; o = Parent(o) {
			explained = explained || o.failed()
		}
		if !explained {
			t.Errorf("%s is down, and nothing says so", Path(c))
		}
	}
	w.stations = slices.DeleteFunc(w.stations, func(c *station) bool { return !inTree[&c.Object] })
}

// mend checks that no past fault stands in the way of replacing what has failed.
func (w *world) mend() {
	w.calm.Store(true)
	defer w.calm.Store(false)
	for _, o := range Unhealthy(w.root) {
		if NumChildren(o) > 0 || !o.inPlace() || !o.where().parent.inService() && o.where().parent != w.root {
			continue
		}
		next, err := o.Class().New()
		ok(w.t, err)
		w.enrol(instance[station](next))
		if err := replace(bg, o, next); err != nil {
			w.t.Errorf("%s could not be mended: %v", Path(o), err)
		}
	}
	time.Sleep(100 * modelDeadline)
}

func TestLifeCycleMatchesModel(t *testing.T) {
	for seed := range uint64(*modelSeeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { runModel(t, seed) })
		})
	}
}

func runModel(t *testing.T, seed uint64) {
	w := &world{t: t, root: NewRoot(), tame: seed%2 == 0, random: rand.New(rand.NewPCG(seed, 1)), written: map[int]int{}, owners: map[string]*station{}}
	Provide(w.root, quiet)
	Provide(w.root, Deadlines{Hook: modelDeadline, Drain: modelDeadline})
	step := func(last func()) {
		var wg sync.WaitGroup
		for range 1 + w.pick(3) {
			wg.Go(w.change)
			wg.Go(w.traffic)
		}
		last()
		wg.Wait()
		time.Sleep(100 * modelDeadline)
		synctest.Wait()
	}
	for i := 0; i < 25 && !t.Failed(); i++ {
		step(func() {})
		w.checkAtRest()
		if i%8 == 7 {
			w.mend()
		}
	}
	step(func() {
		time.Sleep(time.Duration(w.pick(50)) * time.Millisecond)
		if err := Close(bg, w.root); w.tame && errors.Is(err, ErrInUse) {
			t.Errorf("Close: %v", err)
		}
	})
	for _, c := range w.stations {
		c.check(func() bool { return c.finals == 1 }, "it was not finalized once")
	}
	for item := 1; item <= w.pushed; item++ {
		if w.written[item] != 1 {
			t.Fatalf("item %d of %d was written %d times", item, w.pushed, w.written[item])
		}
	}
}

// downForGood reports whether an earlier change left c down.
func (c *station) downForGood() bool {
	for o := &c.Object; o != nil; o = o.where().parent {
		if o.failed() {
			return true
		}
	}
	return false
}
