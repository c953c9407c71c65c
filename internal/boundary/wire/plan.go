package wire

import (
	"reflect"
	"sync"
	"time"
	"unsafe"

	"github.com/kin/kin/visit"
)

// A Plan moves the values of one type in the format of [Encoder] and [Decoder],
// by a flat list of steps over field offsets. Reflection and function calls are
// what a WebAssembly guest pays most for.
//
// A plan knows only the ordinary case. It leaves to the type's codec the parts
// that have rules, and whenever anything is amiss the whole value, so that the
// codec alone decides what is refused and in what words. It writes a map's
// entries in no order.
//
// The plan files hold this package's unsafe code. They rest on one invariant: a
// step is applied only to the address of a value of the type that it was made for.
type Plan struct {
	Type  *visit.Type
	steps []step
}

// A step moves one part of a value, or a byte that is the same in all values.
type step struct {
	op     stepOp
	member bool // a member's byte of presence comes first
	sparse bool // and says no if it is zero
	offset uintptr
	size   uintptr // of an integer, or of a list's item
	typ    *visit.Type
	elem   *Plan
	fast   *mapOps // for a map of a common type
}

type stepOp uint8

const (
	stepCodec stepOp = iota // left to the codec
	stepBegin               // of a struct, which has only its byte of presence
	stepEnd
	stepBool
	stepInt
	stepUint
	stepFloat
	stepString
	stepBytes
	stepTime
	stepAny
	stepList
	stepMap
	stepOptional // as a member, it has no second byte of presence
)

// maxPlanDepth is where a plan hands a value that may be cyclic to the codec.
const maxPlanDepth = 100

var plans sync.Map // *visit.Type to *Plan

// PlanOf returns the plan for values of type t.
func PlanOf(t *visit.Type) *Plan {
	p, ok := plans.Load(t)
	if !ok {
		p, _ = plans.LoadOrStore(t, planner{}.plan(t))
	}
	return p.(*Plan)
}

// A planner holds the plans that one type needs, which may refer to each other.
type planner map[*visit.Type]*Plan

func (pl planner) plan(t *visit.Type) *Plan {
	p := pl[t]
	if p == nil {
		p = &Plan{Type: t}
		pl[t] = p
		p.steps = pl.appendSteps(nil, t, 0, false)
	}
	return p
}

func (pl planner) appendSteps(steps []step, t *visit.Type, offset uintptr, member bool) []step {
	rt := t.Go()
	s := step{op: opFor(t), member: member, offset: offset, size: rt.Size(), typ: t}
	switch s.op {
	case stepBegin:
		steps = append(steps, s)
		for f := range t.Fields() {
			steps = pl.appendSteps(steps, f.Type, offset+offsetOf(rt, f.Index), true)
			steps[len(steps)-1].sparse = f.Optional && f.Type.Kind() != visit.KindOptional
		}
		s = step{op: stepEnd}
	case stepList, stepOptional:
		s.elem, s.size = pl.plan(t.Elem()), rt.Elem().Size()
	case stepMap:
		s.elem, s.fast = pl.plan(t.Elem()), commonMaps[rt.Elem()]
	}
	return append(steps, s)
}

func opFor(t *visit.Type) stepOp {
	rt := t.Go()
	switch kind := t.Kind(); {
	case kind == visit.KindBool:
		return stepBool
	case kind == visit.KindInt, kind == visit.KindDuration:
		return stepInt
	case kind == visit.KindUint, kind == visit.KindSize:
		return stepUint
	case kind == visit.KindFloat && t.Bits() == 64:
		return stepFloat
	case kind == visit.KindString:
		return stepString
	case kind == visit.KindBytes && rt.Kind() == reflect.Slice:
		return stepBytes
	case rt == reflect.TypeFor[time.Time]():
		return stepTime
	case rt == reflect.TypeFor[any]():
		return stepAny
	case kind == visit.KindList && rt.Kind() == reflect.Slice:
		return stepList
	case kind == visit.KindMap && t.Key().Go() == reflect.TypeFor[string]():
		return stepMap
	case kind == visit.KindOptional:
		return stepOptional
	case kind == visit.KindStruct && !hasRules(t):
		return stepBegin
	}
	return stepCodec
}

// hasRules reports whether a member of the struct may be refused or filled
// in, or is a struct that may be left out.
func hasRules(t *visit.Type) bool {
	for f := range t.Fields() {
		kind := f.Type.Kind()
		mayBeAbsent := f.Optional || kind == visit.KindOptional
		if f.Constrained() || mayBeAbsent && (f.Required || f.HasDefault || kind == visit.KindStruct) {
			return true
		}
	}
	return false
}

// offsetOf follows the index of a member, which passes through no pointer.
func offsetOf(t reflect.Type, index []int) (offset uintptr) {
	for _, i := range index {
		f := t.Field(i)
		t, offset = f.Type, offset+f.Offset
	}
	return offset
}

// Put appends the value that ptr points to.
func (p *Plan) Put(e *Encoder, ptr any) error {
	v := reflect.ValueOf(ptr)
	if v.Type().Elem() != p.Type.Go() {
		panic("wire: a plan was given a value of another type")
	}
	start := len(e.Buf)
	if b, ok := p.put(e, e.Buf, v.UnsafePointer(), 0); ok {
		e.Buf = b
		return nil
	}
	e.Truncate(start)
	return p.Type.Visit(e, v.Elem())
}

// Get consumes a value into what ptr points to, which must be zero.
func (p *Plan) Get(d *Decoder, ptr any) error {
	v := reflect.ValueOf(ptr)
	if v.Type().Elem() != p.Type.Go() {
		panic("wire: a plan was given a value of another type")
	}
	if d.Err != nil {
		return d.Err
	}
	r := &d.reader
	r.d, r.buf, r.pos, r.text = d, d.Buf, 0, ""
	items := d.items
	if p.get(r, v.UnsafePointer(), 0) {
		d.Buf = r.buf[r.pos:]
		return nil
	}
	d.Buf, d.Err, d.items = r.buf, nil, items
	v.Elem().SetZero()
	return p.Type.Visit(d, v.Elem())
}

func (s *step) value(at unsafe.Pointer) reflect.Value { return reflect.NewAt(s.typ.Go(), at).Elem() }

// A slice is the form of any Go slice.
type slice struct {
	data     unsafe.Pointer
	len, cap int
}

// mapOps move a map with string keys and values of one type, without reflection.
type mapOps struct {
	put func(s *step, e *Encoder, b []byte, at unsafe.Pointer, depth int) ([]byte, bool)
	get func(s *step, r *reader, at unsafe.Pointer, n, depth int) bool
}

var commonMaps map[reflect.Type]*mapOps // by the type of the values

func init() {
	commonMaps = map[reflect.Type]*mapOps{
		reflect.TypeFor[string]():   {putMap[string], getMap[string]},
		reflect.TypeFor[[]string](): {putMap[[]string], getMap[[]string]},
		reflect.TypeFor[float64]():  {putMap[float64], getMap[float64]},
		reflect.TypeFor[int64]():    {putMap[int64], getMap[int64]},
		reflect.TypeFor[int]():      {putMap[int], getMap[int]},
		reflect.TypeFor[any]():      {putMap[any], getMap[any]},
	}
}
