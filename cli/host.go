package cli

// A host is a tree and the tasks around it: its start-up, its servers and its
// reloads. Each runs on a goroutine of its own, so that the stop can leave one
// behind that hangs, and still close the tree within its budget.

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/kin/kin"
	"github.com/kin/kin/qmp"
)

const (
	// taskGrace is the longest that the tree's teardown waits for the tasks to end.
	taskGrace = time.Second
	// overtime is how long past its budget a stop waits to hear what did not finish.
	overtime = 2 * time.Second
)

// A host is what the run command builds. Its methods are for steps to call as
// they start. Steps hand values to later ones by kin.Provide on the root.
type host struct {
	cmd    *cobra.Command
	args   []string
	root   *kin.Object
	server *qmp.Server
	hangUp <-chan os.Signal // keeps a SIGHUP until the reloader is ready for it

	log     *hostLog
	systemd notifier

	answering bool        // objects or sockets may be serving; only the start-up uses it
	started   atomic.Bool // all of them are

	running context.Context
	end     context.CancelFunc // asks the host to stop

	mu      sync.Mutex
	tasks   []*task
	closers []closer
}

type closer struct {
	name  string
	close func(context.Context) error
}

// A task is a function on its own goroutine.
type task struct {
	name string
	done chan struct{}
	err  error
}

func startTask(name string, f func() error) *task {
	t := &task{name: name, done: make(chan struct{})}
	go func() {
		defer close(t.done)
		t.err = f()
	}()
	return t
}

// await reports whether t has ended by the time that ctx does.
func (t *task) await(ctx context.Context) bool {
	select {
	case <-t.done:
	case <-ctx.Done():
	}
	select {
	case <-t.done:
		return true
	default:
		return false
	}
}

// serve runs f with a context that ends when the host is asked to stop.
// If f fails the host stops.
func (h *host) serve(name string, f func(context.Context) error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.tasks = append(h.tasks, startTask(name, func() error {
		err := f(h.running)
		if err != nil {
			h.end()
		}
		return err
	}))
}

// onClosed registers f to run after the tree is torn down, latest first.
func (h *host) onClosed(name string, f func(context.Context) error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closers = append(h.closers, closer{name, f})
}

func (h *host) registered() ([]*task, []closer) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.tasks), slices.Clone(h.closers)
}

// A stopError says what a stop left undone.
type stopError struct{ error }

func (e stopError) Error() string { return "the host did not stop cleanly: " + e.error.Error() }
func (e stopError) Unwrap() error { return e.error }

// stop tears down a host whose tasks have been cancelled. It returns their
// errors, and a [stopError] unless everything finished within the timeout.
func (h *host) stop(timeout time.Duration) error {
	base := context.WithoutCancel(h.running)
	budget, cancel := context.WithTimeout(base, timeout)
	defer cancel()
	limit, cancel := context.WithTimeout(base, timeout+overtime)
	defer cancel()
	grace, cancel := context.WithTimeout(base, min(taskGrace, timeout/10))
	defer cancel()
	hide := h.progress("stopping (interrupt again to quit at once)")
	defer func() { startTask("", func() error { hide(); return nil }).await(limit) }() // its write may be blocked

	var failed, undone error
	late := func(t *task) error { return fmt.Errorf("%s did not finish within %v", t.name, timeout) }
	finish := func(c closer) {
		t := startTask(c.name, func() error { return c.close(budget) })
		if t.await(limit) {
			undone = errors.Join(undone, t.err)
		} else {
			undone = errors.Join(undone, late(t))
		}
	}

	tasks, _ := h.registered()
	for _, t := range tasks {
		t.await(grace)
	}
	deadlines, _ := kin.Service[kin.Deadlines](h.root)
	deadlines.Drain = timeout // or Close would give up on an object's users before the budget ends
	kin.Provide(h.root, deadlines)
	finish(closer{"closing the tree", func(ctx context.Context) error { return kin.Close(ctx, h.root) }})
	tasks, closers := h.registered() // a slow start-up may have added some
	for _, t := range tasks {
		if t.await(budget) {
			failed = errors.Join(failed, t.err)
		} else {
			undone = errors.Join(undone, late(t))
		}
	}
	for _, c := range slices.Backward(closers) {
		finish(c)
	}
	if undone != nil {
		return errors.Join(failed, stopError{undone})
	}
	return failed
}
