package kin

import (
	"fmt"
	"slices"

	"github.com/kin/kin/internal/ordered"
)

// setComputed runs the setters, the only staged sets that can fail.
func (c *Change) setComputed() (restore func() error, err error) {
	var undo []valueEdit
	restore = func() (err error) {
		for _, v := range slices.Backward(undo) {
			if e := protect(func() error { return v.prop.store(v.o, v.value) }); e != nil {
				err = join(err, v.o.propertyError(v.prop.Name, fmt.Errorf("keeps its new value: %w", e)))
			}
		}
		return err
	}
	for _, v := range c.values {
		if v.prop.kind == VarProperty {
			continue
		}
		if err := protect(func() error {
			old, err := v.prop.load(v.o)
			if err == nil {
				if err = v.prop.store(v.o, v.value); err == nil {
					undo = append(undo, valueEdit{v.o, v.prop, old})
				}
			}
			return err
		}); err != nil {
			return restore, v.o.propertyError(v.prop.Name, err)
		}
	}
	return restore, nil
}

// setVars stores all values before any observer hears of one.
func (c *Change) setVars() {
	var held []*ordered.Turnstile
	for _, v := range c.values {
		if v.prop.kind == VarProperty {
			a := v.prop.at(v.o)
			t := v.prop.field.bind(a, v.o)
			t.Hold()
			held = append(held, t)
			v.prop.field.store(a, v.value)
		}
	}
	for _, t := range held {
		t.Resume()
	}
}
