package kin

import (
	"github.com/kin/kin/internal/track"
)

// immortal is the count of a class. Being negative, it sends Retain and
// Release down their slow paths, which put it back.
const immortal = -1 << 30

// Retain adds a reference to an object that the caller already owns. For a
// borrowed handle use [TryRetain]. On a class it does nothing.
func (o *Object) Retain() { retainOr(o, (*Object).retainSlow) }

func retainOr(o *Object, slow func(*Object)) {
	if o.self != o || o.refs.Add(1) <= 1 {
		slow(o)
	}
}

func (o *Object) retainSlow() {
	o.check()
	o.refs.Add(-1)
	if !o.isClass() && !o.retainInPeer() {
		must(o.errorf(ErrFinalized, "Retain after the last release"))
	}
}

// Release drops a reference. The last one finalizes the object, on the calling
// goroutine; the collector frees its memory later. On a class it does nothing.
func (o *Object) Release() { releaseOr(o, (*Object).releaseSlow) }

func releaseOr(o *Object, slow func(*Object, int32)) {
	if n := o.refs.Add(-1); n <= 0 || o.self != o {
		slow(o, n)
	}
}

func (o *Object) releaseSlow(left int32) {
	i := o.check()
	if left == 0 {
		o.finalize(i)
		return
	}
	o.refs.Add(1)
	if p := o.peer(); p != nil {
		p.Release(o)
	} else if !i.class.isMeta && !o.has(flagForced) {
		must(o.errorf(ErrFinalized, "Release after the last release"))
	}
}

// TryRetain turns a borrowed handle into an owned one. It reports false if the
// last reference is already gone.
func TryRetain(o Instance) bool { return handle(o).tryRetain() }

func (o *Object) tryRetain() bool {
	for {
		n := o.refs.Load()
		if n <= 0 {
			return n < immortal/2 && (o.peer() == nil || o.retainInPeer())
		}
		if o.refs.CompareAndSwap(n, n+1) {
			return true
		}
	}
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
func RetainCount(o Instance) int { return int(max(0, handle(o).refs.Load())) }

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
	o := handle(obj)
	for {
		n := o.refs.Load()
		if n <= 1 || int(n) > threshold {
			if n > 1 && !o.refs.CompareAndSwap(n, n-1) {
				continue
			} else if n <= 1 {
				o.Release()
			}
			return
		}
		o.flags.Or(flagForced)
		if o.refs.CompareAndSwap(n, 0) {
			o.finalize(o.isa.Load())
			return
		}
	}
}
