package device_test

import (
	"testing"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
)

func TestDocuments(t *testing.T) {
	r := newRig(t)
	m := config.New(r.root, config.Options{})
	apply := func(objects string) error {
		t.Helper()
		doc, err := config.Parse("rack.yaml", []byte("kin: 1\nobjects:\n  bus: {type: rack}\n"+objects))
		r.must(err)
		_, err = m.Apply(t.Context(), doc)
		return err
	}
	r.must(apply("  a: {type: card, parent_bus: bus, driver: {version: 1}}\n"))
	r.wantNotes("a:up driver:up(realized)")
	bus, _ := kin.As[*rack](kin.ChildOf(kin.ChildOf(r.root, "objects"), "bus"))
	r.wantSlots(bus, "1=a")

	r.must(apply("  a: {type: card, parent_bus: bus, driver: {version: 2}}\n"))
	r.wantNotes("driver:up(realized) driver:down(realized)")
	r.must(apply("  a: {type: card, parent_bus: bus, driver: {version: 2}}\n"))
	r.wantNotes("") // the assigned slot is no difference

	r.must(apply("  b: {type: card, parent_bus: bus, slot: 1}\n"))
	r.wantNotes("b:up driver:down(realized) a:down")
	r.wantSlots(bus, "1=b")

	err := apply("  b: {type: card, parent_bus: bus, slot: 1}\n  c: {type: card, parent_bus: bus}\n  d: {type: card, parent_bus: bus, slot: 1}\n")
	r.refused(err, kin.ErrInUse, "/objects/bus refuses it: address 0x1 is in use by /objects/b")
	r.wantSlots(bus, "1=b")

	err = apply("  b: {type: card, parent_bus: bus, peer: {type: driver}}\n")
	r.refused(err, kin.ErrCycle, "a driver has a link tagged parent")
}
