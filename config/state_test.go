package config_test

import (
	"testing"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
)

type Purse struct {
	kin.Object
	Label  string       `kin:"label"`
	Credit kin.Var[int] `kin:"credit" state:"cents"`
}

func init() { kin.Define("purse", func(c *kin.Def[Purse]) { c.UserCreatable() }) }

func TestEditWinsOverInheritedState(t *testing.T) {
	w := newWorld(t, config.Options{})
	credit := func() *kin.Var[int] {
		o, err := kin.Resolve(w.root, "/objects/p")
		w.must(err)
		p, _ := kin.As[*Purse](o)
		return &p.Credit
	}
	w.push("p: {type: purse, label: a, credit: 100}")
	w.must(credit().Set(70))
	w.push("p: {type: purse, label: b, credit: 100}")
	w.expect(credit().Get(), 70)
	w.push("p: {type: purse, label: c, credit: 200}")
	w.expect(credit().Get(), 200)

	// The edit is not made again when the object comes back from a failed change.
	w.must(credit().Set(30))
	w.refuseToStart("x")
	if _, err := w.Apply(w.Context(), document(w, "p: {type: purse, label: d, credit: 300}", "x: {type: part}")); err == nil {
		t.Error("the apply succeeded")
	}
	w.expect(credit().Get(), 30)
}
