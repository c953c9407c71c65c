package kin

import (
	"reflect"

	"github.com/kin/kin/internal/bridge"
)

// A Var that is mirrored across the module boundary has one true value, the
// host's. The shadow's Var sends each set there, and gets the result back like any
// other change. Both sides reach their Var as a bridge.Cell.

// Cell returns the Var of that name, or nil if the property is of another kind.
func (seam) Cell(o *Object, name string) bridge.Cell {
	p := o.declared(name)
	if p == nil || p.kind != VarProperty {
		return nil
	}
	return p.field.(cellMaker).cell(p.at(o))
}

// Delegate makes a shadow's Var leave its sets to a remote. Nothing else may be using the shadow yet.
func (seam) Delegate(o *Object, name string, remote bridge.Remote) {
	p := o.declared(name)
	p.field.(cellMaker).delegate(p.at(o), o, &property{Field: p.Field, owner: p.owner, remote: remote})
}

// Check returns x as a value that the property's range, enum and validators accept.
func (seam) Check(o *Object, name string, x any) (reflect.Value, error) {
	p := o.declared(name)
	if p == nil {
		return reflect.Value{}, o.noProperty(name)
	}
	v := reflect.New(p.Type.Go()).Elem()
	if x != nil {
		v.Set(reflect.ValueOf(x))
	}
	return v, o.propertyError(name, p.checkValue(v))
}

type cellMaker interface {
	cell(addr) bridge.Cell
	delegate(a addr, o *Object, rules *property)
}

func (varOps[T]) cell(a addr) bridge.Cell { return cell[T]{fieldAt[Var[T]](a)} }

func (varOps[T]) delegate(a addr, o *Object, rules *property) {
	c := fieldAt[Var[T]](a).own()
	c.rules = rules
	c.owner.Store(o)
}

type cell[T any] struct{ v *Var[T] }

func (c cell[T]) Read() bridge.Reading { return cellReading[T]{c.v, c.v.load()} }

func (c cell[T]) Put(value reflect.Value) {
	for !c.Read().Replace(value) {
	}
}

func (c cell[T]) Notify() {
	if control := c.v.control.Load(); c.v.observed(control) {
		control.turn.Kick()
	}
}

type cellReading[T any] struct {
	v    *Var[T]
	seen reading[T]
}

func (r cellReading[T]) Value() any    { return r.seen.value() }
func (r cellReading[T]) Current() bool { return r.v.load() == r.seen }

func (r cellReading[T]) Replace(value reflect.Value) bool {
	x, _ := reflect.TypeAssert[T](value) // fails only for a nil interface
	return r.v.replace(r.seen, x)
}
