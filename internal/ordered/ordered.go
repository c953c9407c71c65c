// Package ordered delivers the changes of a source one round at a time, without
// making anyone wait.
//
// Whoever changes the source kicks its turnstile. If no round is under way, the
// kicker runs one. Otherwise it only leaves a note, and the goroutine that is
// delivering goes round again. So rounds never overlap, one begins after every
// kick, and a kick from inside a round cannot deadlock.
package ordered

import (
	"sync/atomic"

	"github.com/kin/kin/internal/errs"
)

// A Source has changes to deliver.
type Source interface {
	// Deliver runs one round. If it panics or ends its goroutine it is called
	// again, so it must record its progress before each call of user code.
	Deliver()
	// Panicked reports a panic of Deliver, before the next round.
	Panicked(*errs.PanicError)
}

// maxRounds is how many rounds a kicker runs before a new goroutine takes over,
// so that a busy source cannot keep one setter for ever.
const maxRounds = 8

// A Turnstile lets one goroutine at a time deliver for its Source.
type Turnstile struct {
	pending atomic.Int32 // kicks that no round has accounted for
	holds   atomic.Int32
	Source  Source // set before the first kick
}

// Kick asks for a round that begins after this moment.
func (t *Turnstile) Kick() {
	if t.pending.Add(1) == 1 {
		t.run(1)
	}
}

// Hold puts off new rounds until [Turnstile.Resume]. Holds nest.
func (t *Turnstile) Hold() { t.holds.Add(1) }

// Resume ends a hold. The last one kicks.
func (t *Turnstile) Resume() {
	if t.holds.Add(-1) == 0 {
		t.Kick()
	}
}

// run delivers until no kick is left. The caller has the turn, and has seen n kicks.
func (t *Turnstile) run(n int32) {
	returned := false
	defer func() {
		if returned {
			return
		}
		v := recover()
		if v == nil { // the round ended its goroutine
			go t.run(n)
			return
		}
		defer t.run(n) // even if reporting panics too
		t.Source.Panicked(errs.Recovered(v))
	}()
	for i := 0; i < maxRounds && n > 0; i++ {
		if t.holds.Load() == 0 {
			t.Source.Deliver()
		}
		n = t.pending.Add(-n)
	}
	returned = true
	if n > 0 {
		go t.run(n)
	}
}
