package kin

import "testing"

type guardedDial struct {
	Object
	Count Var[int]           `kin:"count" range:"0..9"`
	Label Var[string]        `kin:"label"`
	Peer  Link[*guardedDial] `kin:"peer,weak"`
}

func init() { Define[guardedDial]("guarded-dial", nil) }

func TestSetIfSeesASetThatComesBetween(t *testing.T) {
	root, _ := newTree(t)
	a, b, c := New[guardedDial](), New[guardedDial](), New[guardedDial]()
	for name, d := range map[string]*guardedDial{"a": a, "b": b, "c": c} {
		must(Add(t.Context(), root, name, d))
	}
	for name, values := range map[string]struct{ theirs, mine any }{"count": {1, 2}, "label": {"x", "y"}, "peer": {b, c}} {
		read := func() any {
			value, err := Get[any](a, name)
			must(err)
			return value
		}
		first := read()
		stored, err := SetIf(a, name, values.mine, func() bool {
			unchanged := read() == first
			must(Set(a, name, values.theirs))
			return unchanged
		})
		theirs := read()
		if stored || err != nil || theirs == first {
			t.Errorf("%s: stored %v over another's value: %v", name, stored, err)
		}
		stored, err = SetIf(a, name, values.mine, func() bool { return read() == theirs })
		if !stored || err != nil || read() == theirs {
			t.Errorf("%s: stored %v with no other set: %v", name, stored, err)
		}
	}
	if stored, err := SetIf(a, "count", 10, func() bool { return true }); stored || err == nil || a.Count.Get() != 2 {
		t.Errorf("a value out of range: %v, %v", stored, err)
	}
}
