//go:build linux

// Command kin is the peer that uses kin, through its public API. See bench/README.md.
package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/kin/kin"
	"github.com/kin/kin/bench/internal/harness"
)

const nClasses = 2000

// Receivers are package variables set at run time, so the compiler neither
// knows their classes nor hoists their loads.
var (
	ctx                                            = context.Background()
	plain                                          *Level1
	handle, forwarder                              *kin.Object
	poly                                           [4]*Level1
	unobserved, observed, churned, emitter, tagged *Leaf
	weakRef                                        kin.Weak[Leaf]
	classNames                                     [nClasses]string
	definedNames                                   []string
	stepName, leafName                             = strings.Clone("step"), strings.Clone("Leaf")
	tagKey                                         = kin.NewKey[*Level1](kin.Assigned)
	seen                                           int
	kept                                           *Other
)

func onChange(_, now int32) { seen += int(now) }
func onValue(x int)         { seen += x }

func send(n int) {
	sum := 0
	for i := range n {
		y, _ := step.Send(ctx, plain, i) // an error would spoil the sum
		sum += y
	}
	harness.Check(sum == harness.Series(n, 1))
}

func sendPoly(n int) {
	sum := 0
	for i := range n {
		y, _ := step.Send(ctx, poly[i&3], i)
		sum += y
	}
	harness.Check(sum == harness.Series(n, 1))
}

func sendSuper(n int) {
	sum := 0
	for i := range n {
		y, _ := chain.Send(ctx, plain, i)
		sum += y
	}
	harness.Check(sum == harness.Series(n, 2))
}

func sendByName(n int) {
	sum := 0
	for i := range n {
		y, _ := kin.Call(ctx, handle, stepName, i)
		sum += y.(int)
	}
	harness.Check(sum == harness.Series(n, 1))
}

func sendForwarded(n int) {
	sum := 0
	for i := range n {
		y, _ := anyStep.Send(ctx, forwarder, i)
		sum += y
	}
	harness.Check(sum == harness.Series(n, 1))
}

func castHit(n int) {
	hits := 0
	for range n {
		if _, ok := kin.As[*Level3](handle); ok {
			hits++
		}
	}
	harness.Check(hits == n)
}

func castMiss(n int) {
	hits := 0
	for range n {
		if _, ok := kin.As[*Other](handle); ok {
			hits++
		}
	}
	harness.Check(hits == 0)
}

func castInterface(n int) {
	hits := 0
	for range n {
		if _, ok := kin.As[Sized](handle); ok {
			hits++
		}
	}
	harness.Check(hits == n)
}

func newRelease(n int) {
	for range n {
		o, err := leafClass.New()
		harness.Check(err == nil)
		o.Release()
	}
}

func newByName(n int) {
	for range n {
		o, err := kin.NewByName(leafName)
		harness.Check(err == nil)
		o.Release()
	}
}

func retainRelease(n int) {
	for range n {
		o := unobserved
		o.Retain()
		o.Release()
	}
	harness.Check(kin.RetainCount(unobserved) == 1)
}

func weakLoad(n int) {
	for range n {
		o := weakRef.Acquire()
		harness.Check(o != nil)
		o.Release()
	}
}

func getByName(n int) {
	sum := 0
	for range n {
		v, _ := kin.Get[int32](handle, "count")
		sum += int(v)
	}
	harness.Check(sum == n)
}

func setByName(n int) {
	harness.Check(unobserved.SetCount(-1) == nil)
	for i := range n {
		harness.Check(kin.Set(unobserved, "count", int32(i)) == nil)
	}
	harness.Check(unobserved.Size() == n-1)
}

func setTyped(n int) {
	harness.Check(unobserved.SetCount(-1) == nil)
	for i := range n {
		harness.Check(unobserved.SetCount(int32(i)) == nil)
	}
	harness.Check(unobserved.Size() == n-1)
}

func setObserved(n int) {
	harness.Check(observed.SetCount(-1) == nil)
	seen = 0
	for i := range n {
		harness.Check(observed.SetCount(int32(i)) == nil)
	}
	harness.Check(seen == harness.Series(n, 0))
}

func observeCancel(n int) {
	for range n {
		churned.Count.Observe(onChange)()
	}
	seen = 0
	harness.Check(churned.SetCount(churned.Count.Get()+1) == nil && seen == 0)
}

func emit(n int) {
	seen = 0
	for i := range n {
		emitter.Fire(i)
	}
	harness.Check(seen == harness.Series(n, 0))
}

func assocGet(n int) {
	for range n {
		v, _ := tagKey.Get(tagged)
		harness.Check(v != nil)
	}
}

func classLookup(n int) {
	k := 0
	for range n {
		c, _ := kin.Lookup(classNames[k])
		harness.Check(c != nil)
		if k += 7; k >= nClasses {
			k -= nClasses
		}
	}
}

func classDefine(n int) {
	for _, name := range definedNames[:n] {
		_, err := kin.Subclass(level5Class, name, defineLeafLike)
		harness.Check(err == nil)
	}
	definedNames = definedNames[n:]
}

func newEmpty(n int) {
	for range n {
		kept = kin.New[Other]()
	}
	harness.Check(kept != nil)
}

func main() {
	for k := range classNames {
		classNames[k] = fmt.Sprintf("BenchClass%04d", k)
		_, err := kin.Subclass[kin.Object](objectClass, strings.Clone(classNames[k]), nil)
		harness.Check(err == nil)
	}
	for k := range harness.DefineReps * harness.DefineBatch {
		definedNames = append(definedNames, fmt.Sprintf("Defined%04d", k))
	}

	leaf, s1, s2, s3, f := kin.New[Leaf](), kin.New[Sibling1](), kin.New[Sibling2](), kin.New[Sibling3](), kin.New[Forwarder]()
	harness.Check(leaf.SetCount(1) == nil)
	s1.count, s2.count, s3.count, f.target = 1, 1, 1, leaf
	plain, handle, forwarder = &leaf.Level1, &leaf.Object, &f.Object
	poly = [4]*Level1{plain, &s1.Level1, &s2.Level1, &s3.Level1}
	unobserved, observed, churned, emitter, tagged = kin.New[Leaf](), kin.New[Leaf](), kin.New[Leaf](), kin.New[Leaf](), kin.New[Leaf]()
	observed.Count.Observe(onChange)
	emitter.Fired.Connect(onValue)
	tagKey.Set(tagged, plain)
	weakRef = kin.MakeWeak(tagged)
	makeRoute()

	harness.Main("kin", []harness.Case{
		{Op: "send", How: "Method.Send", Run: send},
		{Op: "send_poly", How: "Method.Send", Run: sendPoly},
		{Op: "send_super", How: "Method.Send, Super", Run: sendSuper},
		{Op: "send_by_name", How: "Call", Run: sendByName, Kind: harness.Allocates},
		{Op: "send_forwarded", How: "OnForward, Invocation.Invoke", Run: sendForwarded, Kind: harness.Allocates},
		{Op: "cast_hit", How: "As", Run: castHit},
		{Op: "cast_miss", How: "As", Run: castMiss},
		{Op: "cast_interface", How: "As", Run: castInterface},
		{Op: "new_release", How: "Class.New, Release", Run: newRelease, Kind: harness.Allocates},
		{Op: "new_by_name", How: "NewByName, Release", Run: newByName, Kind: harness.Allocates},
		{Op: "retain_release", How: "Retain, Release", Run: retainRelease},
		{Op: "weak_load", How: "Weak.Acquire, Release", Run: weakLoad},
		{Op: "get_by_name", How: "Get", Run: getByName},
		{Op: "set_by_name", How: "Set", Run: setByName},
		{Op: "set_typed", How: "Var.Set", Run: setTyped},
		{Op: "set_observed", How: "Var.Set", Run: setObserved},
		{Op: "observe_cancel", How: "Var.Observe", Run: observeCancel, Kind: harness.Allocates},
		{Op: "emit", How: "Signal.Emit", Run: emit},
		{Op: "assoc_get", How: "Key.Get", Run: assocGet},
		{Op: "class_lookup", How: "Lookup", Run: classLookup},
		{Op: "class_define", How: "Subclass", Run: classDefine, Kind: harness.Define},
		{Op: "new_release_2threads", How: "Class.New, Release", Run: newRelease, Kind: harness.Threads | harness.Allocates},
		{Op: "link_follow", How: "Link.Acquire", Run: linkAcquire},
		{Op: "link_follow", How: "Link.Use", Run: linkUse},
		{Op: "link_follow_2threads", How: "Link.Acquire", Run: linkAcquire, Kind: harness.Threads},
		{Op: "link_follow_2threads", How: "Link.Use", Run: linkUse, Kind: harness.Threads},
		{Op: "list_follow", How: "Links.Acquire", Run: listAcquire},
		{Op: "list_follow", How: "Links.UseEach", Run: listUseEach},
		{Op: "list_follow_2threads", How: "Links.Acquire", Run: listAcquire, Kind: harness.Threads},
		{Op: "list_follow_2threads", How: "Links.UseEach", Run: listUseEach, Kind: harness.Threads},
		{Op: "set_ranged", How: "Var.Set", Run: setRanged},
		{Op: "set_ranged_by_name", How: "Set", Run: setRangedByName},
		{Op: "new_configured", How: "New, Release", Run: newConfigured, Kind: harness.Allocates},
		{Op: "resolve_path", How: "Resolve", Run: resolvePath},
		{Op: "resolve_path_2threads", How: "Resolve", Run: resolvePath, Kind: harness.Threads},
		{Op: "add_remove", How: "Add, OnAttach, Remove", Run: addRemove, Kind: harness.Allocates},
		{Op: "bytes_per_object", How: "New", Run: newEmpty, Kind: harness.HeapBytes},
	})
}
