package device

import (
	"context"
	"slices"
	"time"

	"github.com/kin/kin"
)

// This file tells how far an object has come in joining or leaving its tree.

// isArriving reports whether o is, or is part of, a device whose hot plug has not ended.
func isArriving(o *kin.Object) bool {
	plugging := func(o *kin.Object) bool {
		_, ok := arrival.Get(o)
		return ok
	}
	return plugging(o) || hasAncestor(o, plugging)
}

// isCommitted reports whether o is what its path leads to.
func isCommitted(o *kin.Object) bool {
	for root := kin.Root(o); o != root; {
		parent := kin.Parent(o)
		if parent == nil || kin.ChildOf(parent, kin.Name(o)) != o {
			return false
		}
		o = parent
	}
	return true
}

// isRemoved reports whether o has left its tree. It may still be draining.
func isRemoved(o *kin.Object) bool {
	root := kin.Root(o)
	return o != root && !hasAncestor(o, func(above *kin.Object) bool { return above == root })
}

// isGoing reports whether o is on its way down for good, removed or with its tree.
func isGoing(o *kin.Object) bool {
	return !kin.Leaving(o) && slices.ContainsFunc(kin.Draining(o), func(s kin.Straggler) bool { return s.Object == o })
}

func hasAncestor(o *kin.Object, match func(*kin.Object) bool) bool {
	for o = kin.Parent(o); o != nil; o = kin.Parent(o) {
		if match(o) {
			return true
		}
	}
	return false
}

// A backoff paces the looks at an object that a change is busy with. The end of a
// change that fails is no event, so there is nothing to wait on.
type backoff struct{ pause time.Duration }

func (b *backoff) sleep(ctx context.Context) error {
	b.pause = min(2*b.pause+50*time.Microsecond, 5*time.Millisecond)
	select {
	case <-time.After(b.pause):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
