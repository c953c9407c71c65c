package lockfree

import (
	"math/bits"
	"runtime"
	"sync/atomic"
	_ "unsafe" // for go:linkname
)

// Stripes is a part of a count, spread over one cache line for each processor so
// that they can all add to it at once. An addition and the subtraction that
// matches it may land on different stripes, so only the sum means anything, and
// nobody can tell when it is zero. Its owner closes it to find out.
type Stripes struct{ cells []Stripe }

// A Stripe is one processor's part of [Stripes].
type Stripe struct {
	n atomic.Int64
	_ [120]byte // processors fetch cache lines in pairs
}

// closed is so far from any real value that additions cannot bring it back.
const closed = -1 << 62

// NewStripes returns open stripes whose sum is zero.
func NewStripes() *Stripes {
	return &Stripes{make([]Stripe, 1<<bits.Len(uint(min(runtime.GOMAXPROCS(0), 64)-1)))}
}

// Mine returns the stripe of the processor that the caller is on, or nil if s is nil.
func (s *Stripes) Mine() *Stripe { return s.mine(pin, unpin) }

// Unlike the runtime's own functions, these inline, and so make direct calls.
func pin() int { return procPin() }
func unpin()   { procUnpin() }

// mine takes its calls as parameters, for which the inliner charges less.
func (s *Stripes) mine(pin func() int, unpin func()) *Stripe {
	if s == nil {
		return nil
	}
	p := pin()
	unpin()
	return &s.cells[p&(len(s.cells)-1)]
}

// Add adds delta and reports true, unless c is nil or closed.
func (c *Stripe) Add(delta int64) bool { return c != nil && c.n.Add(delta) > closed/2 }

// Sum returns the sum, which is exact only if nobody adds meanwhile, and must not be taken
// during a [Fold]. It is 0 if s is nil.
func (s *Stripes) Sum() (sum int64) {
	for i := 0; s != nil && i < len(s.cells); i++ {
		sum += s.cells[i].n.Load()
	}
	return sum
}

// Fold closes the stripes that p points to, if any, moves their sum to the rest of
// the count, and clears p. Subtractions that find a stripe closed, or p nil, go to
// central. So that is raised first, lest it seem to reach zero, and p is cleared last.
func Fold(p *atomic.Pointer[Stripes], central *atomic.Int32) {
	s := p.Load()
	if s == nil {
		return
	}
	const margin = 1 << 26
	central.Add(margin)
	var sum int64
	for i := range s.cells {
		sum += s.cells[i].n.Swap(closed)
	}
	central.Add(int32(sum) - margin)
	p.Store(nil)
}

// Go offers no other way to learn which processor a goroutine is on. The runtime
// promises to keep these two reachable; see go.dev/issue/67401.

//go:linkname procPin runtime.procPin
func procPin() int

//go:linkname procUnpin runtime.procUnpin
func procUnpin()
