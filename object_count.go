package kin

import (
	"sync/atomic"

	"github.com/kin/kin/internal/bridge"
	"github.com/kin/kin/internal/lockfree"
	"github.com/kin/kin/internal/track"
)

// An object's count is one word. While it is positive, Retain and Release are a
// single atomic add. Adding a large negative mode to it sends them down their
// slow paths without losing the count, which stays in the low bits. That is how
// an object that is going down learns of each release, at no cost to the others.

// A count that processors collide on is striped: most of it then moves to
// lockfree.Stripes. That is sound only while the object is in service, when its
// parent's reference keeps the count from reaching zero.

// The modes.
const (
	countMask = 1<<28 - 1

	sealed    = -2 << 28 // watched, and TryRetain fails: the last flush has begun
	watched   = -3 << 28 // each Release is reported, and none finalizes
	inStripes = -5 << 28 // never stored; tells a slow path to use the stripes
	immortal  = -4 << 28 // a class, or a shadow; the slow paths put the word back
)

func isWatched(word int32) bool { return watched <= word && word <= sealed+countMask }
func isSealed(word int32) bool  { return word&^countMask == sealed }

// count returns the number of references, or 0 for an immortal object. For an
// object in service it needs treeMu.
func (o *Object) count() int {
	word := o.refs.Load()
	if isWatched(word) {
		return int(word & countMask)
	}
	if word > 0 && o.has(flagStriped) {
		return int(word) + int(o.stripes().Sum())
	}
	return int(max(0, word))
}

// setMode puts the count in a mode, or with 0 takes it out. The caller owns a reference.
func (o *Object) setMode(mode int32) {
	for {
		word := o.refs.Load()
		if o.refs.CompareAndSwap(word, mode|word&countMask) {
			return
		}
	}
}

// swapCount replaces the word if the count is at most limit, and reports whether it was.
func (o *Object) swapCount(limit int, replace func(count int32) int32) bool {
	for {
		word := o.refs.Load()
		if int(word&countMask) > limit {
			return false
		}
		if o.refs.CompareAndSwap(word, replace(word&countMask)) {
			return true
		}
	}
}

// Retain adds a reference to an object that the caller already owns. For a
// borrowed handle use [TryRetain]. On a class it does nothing.
func (o *Object) Retain() { retainOr(o, (*Object).retainSlow) }

// retainOr and releaseOr take their slow paths as parameters so that they inline.
func retainOr(o *Object, slow func(*Object, int32)) {
	word := int32(inStripes)
	if o.flags.Load()&flagStriped == 0 {
		word = o.refs.Add(1)
	}
	if word <= 1 || o.self != o {
		slow(o, word)
	}
}

func (o *Object) retainSlow(word int32) {
	o.check()
	if word == inStripes {
		if o.stripes().Mine().Add(1) {
			return
		}
		word = o.refs.Add(1)
	}
	if word > 1 || isWatched(word) {
		return
	}
	o.refs.Add(-1)
	if !o.isClass() && !o.retainInPeer(true) {
		must(o.errorf(ErrFinalized, "Retain after the last release"))
	}
}

// Release drops a reference. The last one finalizes the object; the collector
// frees its memory later. If the object was in service, its hooks and clean-ups
// run on another goroutine, so that Release never waits for them. On a class it
// does nothing.
func (o *Object) Release() { releaseOr(o, (*Object).releaseSlow) }

func releaseOr(o *Object, slow func(*Object, int32)) {
	word := int32(inStripes)
	if o.flags.Load()&flagStriped == 0 {
		word = o.refs.Add(-1)
	}
	if word <= 0 || o.self != o {
		slow(o, word)
	}
}

func (o *Object) releaseSlow(word int32) {
	if word == inStripes && o.self == o && o.stripes().Mine().Add(-1) {
		return
	}
	i := o.check()
	if word == inStripes {
		word = o.refs.Add(-1)
	}
	switch {
	case word > 0:
		return
	case word == 0:
		o.finalize(i)
		return
	case word == watched && !o.departing() && o.refs.CompareAndSwap(word, 0): // it was down
		o.finalize(i)
		return
	case isWatched(word) && word&countMask > 0:
		o.reconsider()
		return
	}
	o.refs.Add(1)
	switch p := o.peer(); {
	case p != nil:
		p.Release(o)
	case !i.class.isMeta && !o.has(flagForced):
		must(o.errorf(ErrFinalized, "Release after the last release"))
	}
}

func releaseAll(objects []*Object) {
	for _, o := range objects {
		o.Release()
	}
}

// TryRetain turns a borrowed handle into an owned one. It reports false if the
// last reference is already gone, or the object's last flush has begun.
func TryRetain(o Instance) bool { return handle(o).retainUnless(isSealed) }

// tryRetain is TryRetain for kin's own short holds, which a last flush may need.
func (o *Object) tryRetain() bool { return o.retainUnless(func(int32) bool { return false }) }

func (o *Object) retainUnless(barred func(word int32) bool) bool {
	if o.has(flagStriped) && o.stripes().Mine().Add(1) {
		return true
	}
	for {
		word := o.refs.Load()
		if word <= 0 {
			if !isWatched(word) {
				return word < watched && (o.peer() == nil || o.retainInPeer(!barred(sealed)))
			}
			if barred(word) {
				return false
			}
		}
		if o.refs.CompareAndSwap(word, word+1) {
			return true
		}
		o.collided()
	}
}

// acquire retains o for a new user, unless it has stopped taking any.
func (o *Object) acquire() bool {
	return o.acquireCentrally() || o.acquireStripe() != nil || o.acquireSlow()
}

// acquireCentrally is the quick way of acquire for a count that is not striped.
func (o *Object) acquireCentrally() bool {
	word := o.refs.Load()
	return word > 0 && o.flags.Load()&(flagStriped|flagRepair) == 0 && o.refs.CompareAndSwap(word, word+1)
}

// acquireStripe is the quick way for one that is. It returns the stripe that it counted on, or nil.
func (o *Object) acquireStripe() *lockfree.Stripe {
	if o.has(flagStriped) {
		if stripe := o.stripes().Mine(); stripe.Add(1) {
			return stripe
		}
	}
	return nil
}

func (o *Object) acquireSlow() bool {
	if o.refs.Load() > 0 {
		o.collided()
	}
	if o.has(flagStopped|flagShadow) || !o.retainUnless(isSealed) {
		return false
	}
	// Whoever stops the object sets the flag and then counts, so one of the two sees the other.
	if o.has(flagStopped) {
		o.Release()
		return false
	}
	return true
}

// own retains o for the length of an operation, or says why it cannot.
func (o *Object) own() error {
	if !o.tryRetain() {
		return &Error{Path: o.label(), Err: ErrFinalized}
	}
	return nil
}

// RetainCount returns the number of references to o, for diagnosis. It is 0
// for a class.
func RetainCount(obj Instance) int {
	o := handle(obj)
	if p := o.peer(); p != nil {
		return o.ask(p, bridge.RetainCount, "")
	}
	if o.node.Load() == nil {
		return o.count()
	}
	treeMu.Lock()
	defer treeMu.Unlock()
	if o.has(flagRetired) {
		return max(0, o.count()-1) // one is kin's, which takes it down
	}
	return o.count() + o.listUsers()
}

// RetainTagged is Retain with a tag that names the holder in leak reports.
func RetainTagged(o Instance, tag string) {
	handle(o).Retain()
	noteTag(o.object(), tag, 1)
}

// ReleaseTagged drops a reference taken by [RetainTagged].
func ReleaseTagged(o Instance, tag string) {
	noteTag(handle(o), tag, -1)
	o.object().Release()
}

func noteTag(o *Object, tag string, delta int) {
	if t := track.Current.Load(); t != nil {
		t.Tagged(o, tag, delta)
	}
}

// ReleaseBelow drops a reference, and finalizes the object if fewer than
// threshold remain. It breaks a cycle in which the object's own parts hold
// threshold-1 references; their releases are then ignored.
func ReleaseBelow(obj Instance, threshold int) {
	handle(obj).mustBeReal("use ReleaseBelow")
	o := handle(obj)
	if o.node.Load() != nil {
		treeMu.Lock()
		o.gatherCount()
		treeMu.Unlock()
	}
	for {
		word, count := o.refs.Load(), RetainCount(o)
		if count <= 1 || count > threshold {
			o.Release()
			return
		}
		o.flags.Or(flagForced)
		left := word - int32(count)
		if !o.refs.CompareAndSwap(word, left) {
			continue
		}
		if isWatched(word) {
			o.reconsider()
		} else {
			o.finalize(o.isa.Load())
		}
		return
	}
}

// A Weak refers to an object without keeping it alive, or its memory in use.
// It may be copied, and its zero value refers to nothing.
type Weak[T any] struct {
	_    [0]*T // prevents conversion to another Weak
	cell *atomic.Pointer[Object]
}

// MakeWeak returns a weak reference to t, which is a pointer to a class's struct.
func MakeWeak[T any](t *T) Weak[T] {
	layoutFor[T]()
	o := handle(objectAt(t))
	if !o.tryRetain() {
		return Weak[T]{}
	}
	defer o.Release()
	cell := ensure(&o.ensureNode().weak)
	cell.Store(o)
	return Weak[T]{cell: cell}
}

// Acquire returns the object with a reference that the caller must release.
// It returns nil when [TryRetain] would fail, so before any finalizer runs.
func (w Weak[T]) Acquire() *T {
	if w.cell != nil {
		if o := w.cell.Load(); o != nil && o.retainUnless(isSealed) {
			return instance[T](o)
		}
	}
	return nil
}

func (o *Object) stripes() *lockfree.Stripes { return o.node.annex.Load().stripes.Load() }

// inService reports whether o is realized and in its tree, with no change taking it down.
func (o *Object) inService() bool {
	return o.refs.Load() > 0 && o.state() == Realized && o.node.Load().owned.Load()
}

// collided stripes the count of an object in service, once another processor has
// been seen to write to it. It waits for nothing, as there will be a next time.
func (o *Object) collided() {
	if o.has(flagStriped|flagRepair) || !o.inService() || !treeMu.TryLock() {
		return
	}
	defer treeMu.Unlock()
	if !o.has(flagStriped|flagRepair) && o.inService() {
		o.node.annex.Load().stripes.Store(lockfree.NewStripes())
		o.flags.Or(flagStriped)
	}
}

// foldStripes undoes collided. It needs treeMu.
func (o *Object) foldStripes() {
	if o.has(flagStriped) {
		lockfree.Fold(&o.node.annex.Load().stripes, &o.refs)
		o.flags.And(^uint32(flagStriped))
	}
}
