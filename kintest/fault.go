package kintest

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/kin/kin"
)

// ErrInjected is the error, or the value of the panic, of [FailEachStep].
var ErrInjected = errors.New("injected fault")

// FailEachStep tests a change, such as an Add or an apply, with a fault in each
// of its life-cycle steps in turn: an error, and then a panic. The steps are
// each object's hand-over, the moments before and after its realize hooks, and
// its unrealize, whether in the change or when the tree is closed.
//
// Each fault has a subtest with a new tree. Setup fills that tree and returns
// the change, which must do the same each time. After a fault on the way up the
// change must return it, the tree must be as it was, and a second try must
// succeed. After any fault nothing may leak. To check for leaks of other
// resources, setup can call [Tree.AfterClose].
func FailEachStep(t *testing.T, setup func(t *testing.T, tree *Tree) (change func() error)) {
	t.Helper()
	owner := new(int) // tells this call's hooks from those of parallel tests
	extend(t, kin.ClassFor(reflect.TypeFor[kin.Object]()), func(c *kin.Def[kin.Object]) {
		c.OnHandOver(func(o *kin.Object, _ context.Context, _ *kin.Object) error { return reach(owner, o, "hand-over") })
		c.OnRealize(func(o *kin.Object, _ context.Context) error { return reach(owner, o, "before realize") })
		c.OnUnrealize(func(o *kin.Object, _ context.Context) error { return reach(owner, o, unrealize) })
	})
	rehearse := func(name string) (*injector, bool) {
		in := &injector{owner: owner, at: -1}
		return in, t.Run(name, func(t *testing.T) { in.run(t, setup) })
	}
	first, ok := rehearse("no fault")
	if !ok {
		return
	}
	// A hook added to an object's own class runs after those it already has.
	for class := range first.classes {
		if _, err := kin.Lookup(class.Name()); err == nil { // unless it was a stub's
			extend(t, class, func(c *kin.Def[kin.Object]) {
				c.OnRealize(func(o *kin.Object, _ context.Context) error {
					if o.Class() != class {
						return nil
					}
					return reach(owner, o, "after realize")
				})
			})
		}
	}
	all, _ := rehearse("no fault again")
	for _, kind := range []string{"error", "panic"} {
		for i, step := range all.steps {
			in := &injector{owner: owner, at: i, panics: kind == "panic"}
			t.Run(kind+" "+strings.ReplaceAll(step, "/", " "), func(t *testing.T) { in.run(t, setup) })
		}
	}
}

const unrealize = "unrealize"

func extend(t *testing.T, c *kin.Class, configure func(*kin.Def[kin.Object])) {
	t.Helper()
	undo, err := kin.Extend(c, configure)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(undo)
}

// An injector is the service of a tree that counts steps and fails one.
type injector struct {
	owner  *int
	at     int
	panics bool
	tree   *Tree

	mu      sync.Mutex
	steps   []string
	classes map[*kin.Class]bool
	failed  string // the phase
}

func reach(owner *int, o *kin.Object, phase string) error {
	in, _ := kin.Service[*injector](o)
	if in == nil || in.owner != owner || o == in.tree.Root {
		return nil
	}
	in.tree.track(o)
	in.mu.Lock()
	defer in.mu.Unlock()
	in.steps, in.classes[o.Class()] = append(in.steps, phase+kin.Path(o)), true
	if len(in.steps) != in.at+1 {
		return nil
	}
	if in.failed = phase; in.panics {
		panic(ErrInjected)
	}
	return ErrInjected
}

func (in *injector) run(t *testing.T, setup func(*testing.T, *Tree) func() error) {
	in.tree, in.classes = NewTree(t), map[*kin.Class]bool{}
	change := setup(t, in.tree)
	before := snapshot(in.tree.Root)
	kin.Provide(in.tree.Root, in)
	err := change()
	in.mu.Lock()
	failed := in.failed
	in.mu.Unlock()
	if failed == "" || failed == unrealize {
		if err != nil && !errors.Is(err, ErrInjected) {
			t.Fatal(err)
		}
		return
	}
	if !errors.Is(err, ErrInjected) {
		t.Fatalf("the change returned %v, not the fault", err)
	}
	after := snapshot(in.tree.Root)
	for what, was := range before {
		if now, ok := after[what]; !ok || !reflect.DeepEqual(was, now) {
			t.Errorf("the failed change altered %s", what)
		}
	}
	for what := range after {
		if _, ok := before[what]; !ok {
			t.Errorf("the failed change left %s behind", what)
		}
	}
	if err := change(); err != nil {
		t.Errorf("a second try failed: %v", err)
	}
}

// snapshot records the identity, state and settings of each object.
func snapshot(root *kin.Object) map[string]any {
	facts := map[string]any{}
	for o := range kin.Walk(root) {
		path := kin.Path(o)
		facts[path] = fmt.Sprintf("%p %v", o, kin.StateOf(o))
		for _, p := range o.Class().Properties() {
			switch what := path + " " + p.Name; {
			case p.ReadOnly:
			case p.List:
				facts[what], _ = kin.Get[[]string](o, p.Name)
			case p.Target != nil:
				facts[what], _ = kin.Get[string](o, p.Name)
			default:
				value, _ := kin.Get[any](o, p.Name)
				if facts[what] = value; !reflect.DeepEqual(value, value) { // NaN
					facts[what] = fmt.Sprint(value)
				}
			}
		}
	}
	return facts
}
