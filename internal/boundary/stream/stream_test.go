//go:build unix

package stream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/kin/kin/internal/boundary"
	"github.com/kin/kin/internal/boundary/wire"
)

// An end echoes. A request that starts with b goes back once more, and one that
// starts with w waits for its context. One that starts with p gets the last post.
type end struct {
	*Conn
	posted atomic.Value
}

func (e *end) serve(r *Request) {
	reply := r.Body
	switch r.Body[0] {
	case 'b':
		reply, _ = e.Call(r, wire.Message{Buf: r.Body[1:]}, boundary.Patient)
	case 'w':
		<-r.Done()
	case 'p':
		reply = e.posted.Load().([]byte)
	}
	r.Reply(wire.Message{Buf: reply})
}

func connect(t *testing.T) (a, b *end) {
	ours, file, err := Pair()
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	fd, err := syscall.Dup(int(file.Fd()))
	if err != nil {
		t.Fatal(err)
	}
	theirs, err := Open(fd)
	if err != nil {
		t.Fatal(err)
	}
	start := func(s *Socket) *end {
		e := new(end)
		e.Conn = New(s, Config{Serve: e.serve, Posted: func(m []byte) { e.posted.Store(m) }, Broken: func(err error) error { return err }, Timeout: time.Minute})
		go e.Run()
		t.Cleanup(func() { e.Break(boundary.ErrClosed) })
		return e
	}
	return start(ours), start(theirs)
}

func (e *end) want(t *testing.T, ctx context.Context, request, want []byte) {
	t.Helper()
	if got, err := e.Call(ctx, wire.Message{Buf: request}, boundary.Limited); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%.20q: got %.20q, %v", request, got, err)
	}
}

// settle makes enough lone calls for the ends to stop passing work between goroutines.
func (e *end) settle(t *testing.T) {
	for range 4 * streak {
		e.want(t, t.Context(), []byte("e"), []byte("e"))
	}
}

func TestEveryCallGetsItsOwnReply(t *testing.T) {
	a, b := connect(t)
	for round, callers := range []int{1, 2, 16, 1} {
		var wg sync.WaitGroup
		for caller := range callers {
			wg.Go(func() {
				random, from := rand.New(rand.NewPCG(uint64(round), uint64(caller))), []*end{a, b}[caller%2]
				for i := range 300 {
					want, back := fmt.Appendf(nil, "e%d.%d", caller, i), 0
					switch random.IntN(60) {
					case 0:
						want = append(want, make([]byte, 3<<20)...)
					case 1:
						back = 1 + random.IntN(4)
					}
					from.want(t, t.Context(), append(bytes.Repeat([]byte("b"), back), want...), want)
				}
			})
		}
		wg.Wait()
	}
}

func TestSurprisesAfterLoneCalls(t *testing.T) {
	a, b := connect(t)
	for range 20 {
		a.settle(t)
		b.want(t, t.Context(), []byte("e unbidden"), []byte("e unbidden"))

		a.settle(t)
		ctx, cancel := context.WithCancel(t.Context())
		var slow sync.WaitGroup
		slow.Go(func() { a.want(t, ctx, []byte("bw"), []byte("w")) })
		slow.Go(func() { a.want(t, ctx, []byte("w"), []byte("w")) })
		a.settle(t)
		cancel()
		slow.Wait()
	}
}

// The requests arrive together, so the first one's reply is held for the second.
func TestSlowRequestHoldsUpNoEarlierReply(t *testing.T) {
	a, b := connect(t)
	for range 20 {
		a.settle(t)
		b.in.served.Store(streak) // as it is unless the machine is slow
		ctx, cancel := context.WithCancel(t.Context())
		var calls sync.WaitGroup
		a.out.writing.Lock()
		calls.Go(func() { a.want(t, t.Context(), []byte("e"), []byte("e")); cancel() })
		awaitBacklog(t, a, frameSize+1)
		calls.Go(func() { a.want(t, ctx, []byte("w"), []byte("w")) })
		awaitBacklog(t, a, 2*(frameSize+1))
		a.out.writing.Unlock()
		a.Flush()
		calls.Wait()
	}
}

func awaitBacklog(t *testing.T, e *end, size int64) {
	for start := time.Now(); e.out.backlog.Load() < size; runtime.Gosched() {
		if time.Since(start) > time.Minute {
			t.Fatal("a request was not queued")
		}
	}
}

func TestPostsComeFirst(t *testing.T) {
	a, _ := connect(t)
	for i := range 200 {
		post := fmt.Append(nil, i)
		if err := a.Post(post); err != nil {
			t.Fatal(err)
		}
		a.want(t, t.Context(), []byte("p"), post)
	}
}

func TestBallastGoesWhenLongMessagesStop(t *testing.T) {
	noteLongMessage(ballastSize)
	for start, held := time.Now(), true; held; time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatal("the ballast is still held")
		}
		ballast.Lock()
		held = ballast.held != nil
		ballast.Unlock()
	}
}

func TestBreakFailsTheCallsInFlight(t *testing.T) {
	a, b := connect(t)
	a.settle(t)
	time.AfterFunc(10*time.Millisecond, func() { b.Break(errors.New("gone")) })
	for range 2 {
		if _, err := a.Call(t.Context(), wire.Message{Buf: []byte("w")}, boundary.Limited); err == nil {
			t.Error("a call succeeded")
		}
	}
}
