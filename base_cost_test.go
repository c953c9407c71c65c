//go:build !race

package kin

import (
	"context"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"
)

func TestHotPathsDoNotAllocate(t *testing.T) {
	root, _ := newTree(t)
	p, target, s, young := addPart(t, root, "p"), addPart(t, root, "target"), newOf[settings](t, settingsClass), newOf[puppy](t, puppyClass)
	ok(t, join(p.Peer.Set(target), p.Peers.Set(target)))
	twice := NewMethod[animal, int, int]("twice")
	for _, configure := range []func() (func(), error){
		func() (func(), error) {
			return Extend(dogClass, func(c *Def[dog]) {
				Implement(c, twice, func(_ *dog, _ context.Context, x int) (int, error) { return 2 * x, nil })
			})
		},
		func() (func(), error) {
			return twice.Wrap(young, func(a *animal, ctx context.Context, x int, next Func[animal, int, int]) (int, error) {
				return next(a, ctx, x)
			})
		},
	} {
		defer value(configure())()
	}
	p.Level.Observe(func(_, _ int) {})
	p.Pulse.Connect(func(int) {})
	weak, key, n := MakeWeak(p), NewKey[int](Assigned), 1000
	key.Set(p, 1)
	for name, f := range map[string]func(){
		"Send":             func() { value(twice.Send(bg, &young.animal, n)) },
		"Super":            func() { value(Super(bg, twice, young, n)) },
		"As":               func() { As[*dog](&young.Object); As[*part](&young.Object); As[Instance](&young.Object) },
		"Is":               func() { Is(young, "t-pet") },
		"Var":              func() { n++; ok(t, p.Level.Set(n)); p.Level.Get() },
		"Get and Set live": func() { n++; ok(t, Set(p, "level", n)); value(Get[int](p, "level")) },
		"Get and Set":      func() { n++; ok(t, Set(s, "big", uint64(n))); value(Get[uint64](s, "big")) },
		"computed":         func() { ok(t, Set(s, "double", time.Second)); value(Get[string](s, "type")) },
		"Get string":       func() { value(Get[string](s, "mode")) },
		"Emit":             func() { p.Pulse.Emit(n) },
		"Retain":           func() { p.Retain(); p.Release() },
		"Weak":             func() { weak.Acquire().Release() },
		"Key":              func() { key.Get(p) },
		"Link":             func() { _, held := p.Peer.Acquire(); held.Release() },
		"Links":            func() { l, _ := p.Peers.Acquire(); l.Release() },
	} {
		if allocs := testing.AllocsPerRun(100, f); allocs != 0 {
			t.Errorf("%s allocates %v times", name, allocs)
		}
	}
	is(t, testing.AllocsPerRun(100, func() { New[Container]().Release() }), 1)
	is(t, testing.AllocsPerRun(100, func() { New[settings]().Release() }), 1)
}

func TestSendAndCastsInline(t *testing.T) {
	cmd := exec.Command("go", "build", "-gcflags=-S", "./testdata/inline")
	if runtime.GOARCH != "arm64" { // the 32-bit ports have no inline atomics
		cmd.Env = append(cmd.Environ(), "GOARCH=amd64")
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, name := range []string{"Send", "Super", "Class", "Interface", "Count", "Small", "Word", "Boxed", "Value", "Emit"} {
		_, code, found := strings.Cut(string(out), "/inline."+name+" STEXT")
		code, _, _ = strings.Cut(code, " STEXT")
		is(t, found, true)
		for line := range strings.Lines(code) {
			_, callee, _ := strings.Cut(line, "\tCALL\t")
			_, callee, ours := strings.Cut(strings.Replace(callee, "/kin/internal/", "/kin.", 1), "/kin.")
			if ours && !strings.HasPrefix(callee, "find") && !strings.Contains(callee, "Slow") {
				t.Errorf("%s calls %s", name, callee)
			}
		}
	}
}

func TestAssociatedValueNeedsNoNode(t *testing.T) {
	o, held := New[Container](), newOf[part](t, partClass)
	key := NewKey[*part](Retained)
	key.Set(o, held)
	is(t, o.node.Load(), nil)
	is(t, RetainCount(held), 2)
	o.Release()
	is(t, RetainCount(held), 1)
}
