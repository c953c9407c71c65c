package linearizability

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
)

var (
	seed   = flag.Uint64("seed", 1, "seed for the choice of operations")
	rounds = flag.Uint64("rounds", 150, "histories to check in each test")
)

// Checking is exponential in the overlap, so histories are many and short.
const (
	clients      = 4
	steps        = 25 // of each client
	checkTimeout = 30 * time.Second
)

// A call is an operation and its argument.
type call struct {
	op  string
	arg int
}

// A model is a sequential specification. Its step returns the result that a
// call must have, and the next state.
type model[S comparable] struct {
	start S
	step  func(S, call) (result int, next S)
}

// check returns nil only if the history is shown to be linearizable.
func (m model[S]) check(history []porcupine.Operation) error {
	verdict := porcupine.CheckOperationsTimeout(porcupine.Model{
		Init: func() any { return m.start },
		Step: func(state, in, out any) (bool, any) {
			result, next := m.step(state.(S), in.(call))
			return result == out.(int), next
		},
	}, history, checkTimeout)
	if verdict == porcupine.Ok {
		return nil
	}
	var lines strings.Builder
	for _, o := range history {
		fmt.Fprintf(&lines, "\n%4d..%-4d client %d: %v = %v", o.Call, o.Return, o.ClientId, o.Input, o.Output)
	}
	return fmt.Errorf("the verdict is %s for%s", verdict, &lines)
}

// A client is one goroutine's part of a history.
type client struct {
	*rand.Rand
	id      int
	clock   *atomic.Int64
	history []porcupine.Operation
}

// do records f as one operation.
func (c *client) do(op string, arg int, f func() int) {
	begin := c.clock.Add(1)
	c.maybeYield()
	result := f()
	c.history = append(c.history, porcupine.Operation{
		ClientId: c.id, Input: call{op, arg}, Call: begin, Output: result, Return: c.clock.Add(1),
	})
	c.maybeYield()
}

// maybeYield interleaves the clients even on one processor.
func (c *client) maybeYield() {
	if c.IntN(4) == 0 {
		runtime.Gosched()
	}
}

// unique returns a positive number that no other operation of the history has.
func (c *client) unique() int { return len(c.history)*clients + c.id + 1 }

// record runs the clients at once, and returns their history.
func record(round uint64, run func(*client)) (history []porcupine.Operation) {
	var (
		clock atomic.Int64
		ready atomic.Int32
		all   [clients]client
		wg    sync.WaitGroup
	)
	for id := range all {
		all[id] = client{Rand: rand.New(rand.NewPCG(*seed, round*clients+uint64(id))), id: id, clock: &clock}
		wg.Go(func() {
			for ready.Add(1); ready.Load() < clients; {
				runtime.Gosched()
			}
			run(&all[id])
		})
	}
	wg.Wait()
	for _, c := range all {
		history = append(history, c.history...)
	}
	slices.SortFunc(history, func(a, b porcupine.Operation) int { return int(a.Call - b.Call) })
	return history
}

// verify checks a history for each round. Setup makes what the round's clients
// share, and returns what each of them does and what follows when all are done.
func verify[S comparable](t *testing.T, m model[S], setup func() (run func(*client), finish func())) {
	t.Helper()
	for round := range *rounds {
		run, finish := setup()
		history := record(round, run)
		finish()
		if err := m.check(history); err != nil {
			t.Fatalf("seed %d, round %d: %v", *seed, round, err)
		} else if t.Failed() {
			t.Fatalf("seed %d, round %d", *seed, round)
		}
	}
}

// status is the result of an operation that returns only an error.
func status(err error) int {
	if err != nil {
		return refused
	}
	return 0
}

const refused = -1

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// The models must be able to fail.
func TestModelsRejectWrongHistories(t *testing.T) {
	type event struct {
		op          string
		arg, result int
	}
	for _, test := range []struct {
		name   string
		check  func([]porcupine.Operation) error
		events []event // only the last is wrong
	}{
		{"stale read", register(0).check, []event{{"set", 1, 0}, {"set", 2, 0}, {"get", 0, 1}}},
		{"lost update", register(0).check, []event{{"add", 1, 0}, {"add", 2, 0}}},
		{"refused value kept", register(0).check, []event{{"refuse", 0, refused}, {"get", 0, -1}}},
		{"resurrection", counted(1).check, []event{{"release", 0, 0}, {"acquire", 0, 1}}},
		{"cleared early", counted(2).check, []event{{"release", 0, 0}, {"acquire", 0, 0}}},
	} {
		var history []porcupine.Operation
		for i, e := range test.events {
			history = append(history, porcupine.Operation{Input: call{e.op, e.arg}, Output: e.result, Call: int64(2 * i), Return: int64(2*i + 1)})
			if err := test.check(history); (err != nil) != (i == len(test.events)-1) {
				t.Errorf("%s: after %d events, got error %v", test.name, i+1, err)
			}
		}
	}
}
