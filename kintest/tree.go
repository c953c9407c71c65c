// Package kintest helps to test classes: it gives each test a tree of its own,
// fakes for links, a check for leaks, and faults in each life-cycle step.
//
//	func TestLogfile(t *testing.T) {
//		t.Parallel()
//		tree := kintest.NewTree(t)
//		var mirror bytes.Buffer
//		log := kintest.Add[Logfile](tree, "log", kintest.Props{
//			"path":   filepath.Join(t.TempDir(), "log"),
//			"mirror": kintest.Fake[io.Writer](tree, &mirror),
//		})
//		...
//	}
//
// The leak check follows the objects of one tree rather than counts of classes,
// so tests may run in parallel and more than once.
package kintest

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/kin/kin"
)

// patience is how long objects get to be released before they count as leaked.
// A test that does not leak never waits for it.
var patience = 10 * time.Second

// A Tree is the tree of one test. Functions that take one fail that test, so
// call them from its goroutine.
type Tree struct {
	Root *kin.Object // borrowed; a container

	t       testing.TB
	fakes   int
	classes []*kin.Class // made for this tree
	checks  []func()

	mu       sync.Mutex
	seen     map[*kin.Object]struct{} // that are not known to be finalized
	closed   bool
	failures []failure
	mayFail  map[string]bool // by path
}

// NewTree returns an empty tree whose objects log to the test. When the test
// ends the tree is closed, and the test fails if a hook or clean-up does, if any
// object that was ever in the tree is still held, or if one has failed
// unexpectedly, as it does when its goroutine panics; see [Tree.ExpectFailure].
func NewTree(t testing.TB) *Tree {
	tree := &Tree{Root: kin.NewRoot(), t: t, seen: map[*kin.Object]struct{}{}, mayFail: map[string]bool{}}
	kin.Provide(tree.Root, slog.New(slog.NewTextHandler(testLog{tree}, &slog.HandlerOptions{Level: slog.LevelDebug, ReplaceAttr: tree.noteLatePanic})))
	cancel := kin.Watch(tree.Root, kin.Added|kin.HealthChanged, func(e kin.Event) {
		if e.Kind == kin.Added {
			tree.track(e.Object)
		} else if e.Health.Condition == kin.Failed {
			tree.noteFailure(e.Path, e.Health.Cause)
		}
	})
	t.Cleanup(func() {
		t.Helper()
		tree.close()
		cancel()
		tree.reportFailures()
		for _, check := range tree.checks {
			check()
		}
	})
	return tree
}

// AfterClose registers a check to run once the tree has been closed, which is
// later than the functions given to the test's Cleanup since [NewTree].
func (tree *Tree) AfterClose(check func()) { tree.checks = append(tree.checks, check) }

// A testLog drops what comes after the test's end, when logging would panic.
type testLog struct{ *Tree }

func (l testLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return len(p), nil
	}
	return l.t.Output().Write(p)
}

func (tree *Tree) track(o *kin.Object) {
	tree.mu.Lock()
	defer tree.mu.Unlock()
	tree.seen[o] = struct{}{}
}

// alive returns the tracked objects that are not finalized.
func (tree *Tree) alive() []*kin.Object {
	tree.mu.Lock()
	defer tree.mu.Unlock()
	maps.DeleteFunc(tree.seen, func(o *kin.Object, _ struct{}) bool { return kin.StateOf(o) == kin.Finalized })
	return slices.Collect(maps.Keys(tree.seen))
}

func (tree *Tree) close() {
	t := tree.t
	t.Helper()
	deadlines, _ := kin.Service[kin.Deadlines](tree.Root)
	deadlines.Drain = patience
	kin.Provide(tree.Root, deadlines)
	end := time.Now().Add(patience)
	if err := kin.Close(context.Background(), tree.Root); err != nil && !errors.Is(err, ErrInjected) {
		t.Errorf("closing the tree: %v", err)
	}
	for len(tree.alive()) > 0 && time.Now().Before(end) {
		time.Sleep(time.Millisecond)
	}
	leaked := tree.alive()
	for _, o := range leaked {
		t.Errorf("leak: %s (%s) is %v, with a retain count of %d", kin.Path(o), o.Class().Name(), kin.StateOf(o), kin.RetainCount(o))
	}
	for _, c := range tree.classes {
		if err := dispose(c, end); err != nil && leaked == nil {
			t.Error(err)
		}
	}
	tree.mu.Lock()
	defer tree.mu.Unlock()
	tree.closed = true
}

// dispose waits, since an object is finalized just before it stops being counted.
func dispose(c *kin.Class, end time.Time) error {
	for c.Instances() > 0 && time.Now().Before(end) {
		time.Sleep(time.Millisecond)
	}
	return c.Dispose()
}

// Props are values for properties, as [kin.Set] takes them. They are set in
// order of name.
type Props map[string]any

// Add adds an object of the class of T under the root, with the given
// properties, and realizes it. The result is borrowed until the test ends.
func Add[T any](tree *Tree, name string, props Props) *T {
	tree.t.Helper()
	o, err := TryAdd[T](tree, name, props)
	if err != nil {
		tree.t.Fatal(err)
	}
	return o
}

// TryAdd is [Add] for a test that expects it may fail.
func TryAdd[T any](tree *Tree, name string, props Props) (*T, error) {
	t := kin.New[T]()
	if err := tree.add(kin.ObjectOf(t), name, props); err != nil {
		return nil, err
	}
	return t, nil
}

// AddClass is [Add] for a class given by name, such as a variant.
func AddClass(tree *Tree, name, class string, props Props) *kin.Object {
	tree.t.Helper()
	o, err := kin.NewByName(class)
	if err == nil {
		err = tree.add(o, name, props)
	}
	if err != nil {
		tree.t.Fatal(err)
	}
	return o
}

// add stages o first, so that its links can be given as paths.
func (tree *Tree) add(o *kin.Object, name string, props Props) error {
	tree.track(o)
	var change kin.Change
	defer change.Discard()
	if err := change.Add(tree.Root, name, o); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(props)) {
		if err := change.Set(o, key, props[key]); err != nil {
			return err
		}
	}
	return change.Commit(context.Background())
}
