package ordered

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kin/kin/internal/errs"
)

type script struct {
	Turnstile
	rounds int
	round  func(s *script)
	panics []any
}

func newScript(round func(*script)) *script {
	s := &script{round: round}
	s.Source = s
	return s
}

func (s *script) Deliver() {
	s.rounds++
	s.round(s)
}

func (s *script) Panicked(p *errs.PanicError) { s.panics = append(s.panics, p.Value) }

func await(t *testing.T, done <-chan struct{}) {
	t.Helper()
	select {
	case <-done:
	case <-time.After(time.Minute):
		t.Fatal("the last round never came")
	}
}

func TestRoundsNeverOverlapAndFollowTheLastKick(t *testing.T) {
	const kickers, kicks = 4, 2000
	var changes, inside atomic.Int32
	done := make(chan struct{})
	finish := sync.OnceFunc(func() { close(done) })
	s := newScript(func(*script) {
		if inside.Add(1) > 1 {
			t.Error("rounds overlap")
		}
		defer inside.Add(-1)
		if changes.Load() == kickers*kicks {
			finish()
		}
	})
	for range kickers {
		go func() {
			for range kicks {
				changes.Add(1)
				s.Kick()
			}
		}()
	}
	await(t, done)
}

func TestHoldsNest(t *testing.T) {
	s := newScript(func(*script) {})
	s.Hold()
	s.Hold()
	s.Kick()
	s.Resume()
	held := s.rounds
	s.Resume()
	if held != 0 || s.rounds != 1 {
		t.Errorf("%d rounds while held and %d after, want 0 and 1", held, s.rounds)
	}
}

func TestBrokenRoundIsRepeated(t *testing.T) {
	done := make(chan struct{})
	s := newScript(func(s *script) {
		switch s.rounds {
		case 1:
			panic("first")
		case 2:
			runtime.Goexit()
		}
		close(done)
	})
	go s.Kick()
	await(t, done)
	if len(s.panics) != 1 || s.panics[0] != "first" {
		t.Errorf("reported %v", s.panics)
	}
}
