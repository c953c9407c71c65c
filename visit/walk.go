package visit

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"sync"
	"time"
)

// Visit visits p, a value of type t, which must be addressable for reading.
//
// Reading into a struct leaves alone the members that the input lacks, unless
// they are zero and have a default; a required member may be lacking only if
// it is not zero. So pass the current value to merge and a zero one to replace.
// Lists and maps are replaced. Nothing is stored through the pointers, slices
// and maps already in p, so to keep a value safe from a refused read, which
// may leave p partly set, read into a plain copy. Writing never changes p.
func (t *Type) Visit(v Visitor, p reflect.Value) error { return walk(v, t, noRules, p) }

var noRules = new(Field)

func walk(v Visitor, t *Type, f *Field, p reflect.Value) error {
	reading := v.Reading()
	if !p.IsValid() || p.Type() != t.goType || reading && !p.CanSet() {
		panic(fmt.Sprintf("visit: need a value of type %v, addressable for reading", t.goType))
	}
	w := newWalker(v)
	w.enter(f)
	if reading {
		w.read(t, f, p)
	} else {
		w.write(t, p)
	}
	return w.finish()
}

// A walker is the state of one visit. Its methods report whether to go on,
// and leave the reason in errs.
type walker struct {
	v      Visitor
	path   []step
	errs   errorList
	anys   int    // interface values entered
	secret *Field // the whole value is that of this secret field

	// Visitors get pointers to these, so that no scalar is allocated.
	b bool
	n int
	i int64
	u uint64
	z Size
	d time.Duration
	f float64
	s string
	y []byte
}

// A step leads to a member, else to an item, else (index -1) to a map's value.
type step struct {
	field *Field
	key   string
	index int
}

var walkers = sync.Pool{New: func() any { return new(walker) }}

func newWalker(v Visitor) *walker {
	w := walkers.Get().(*walker)
	w.v = v
	return w
}

func (w *walker) enter(f *Field) {
	if f.Secret {
		w.secret = f
	}
}

func (w *walker) finish() error {
	err := w.errs.err()
	w.v, w.errs, w.secret, w.s, w.y, w.path = nil, nil, nil, "", nil, w.path[:0]
	walkers.Put(w)
	return err
}

func (w *walker) push(s step) { w.path = append(w.path, s) }
func (w *walker) pop()        { w.path = w.path[:len(w.path)-1] }

func (w *walker) ok(err error) bool { return err == nil || w.fail(err) }

// fail records err at the current path and position.
func (w *walker) fail(err error) bool {
	path, secret := "", w.secret
	for _, s := range w.path {
		if secret != nil {
			break // the keys of a secret map are secret too
		}
		switch {
		case s.field != nil:
			if path = joinPath(path, s.field.Name); s.field.Secret {
				secret = s.field
			}
		case s.index >= 0:
			path += "[" + strconv.Itoa(s.index) + "]"
		default:
			path = joinPath(path, pathName(s.key))
		}
	}
	var list errorList
	switch err := err.(type) {
	case errorList:
		list = err
	case *Error:
		list = errorList{err}
	default:
		list = errorList{{Err: err}}
	}
	for _, inner := range list {
		e := *inner
		if e.Path = joinPath(path, e.Path); secret != nil {
			e.Path = path
			if e.Err != ErrMissing {
				e.Err = errors.New("the secret value is not a valid " + secret.Label)
			}
		}
		if p, ok := ability[interface{ Position() (int, int) }](w.v); ok && e.Line == 0 {
			e.Line, e.Column = p.Position()
		}
		w.errs = append(w.errs, &e)
	}
	all, ok := ability[interface{ AllErrors() bool }](w.v)
	return ok && all.AllErrors() && len(w.errs) < maxErrors
}

// tooDeep ends the walk. It gives no path, which would be thousands of bytes.
func (w *walker) tooDeep() bool {
	w.errs = append(w.errs, &Error{Err: ErrDepth})
	return false
}

func (w *walker) ref(p reflect.Value) error {
	if r, ok := ability[interface{ Ref(reflect.Value) error }](w.v); ok {
		return r.Ref(p)
	}
	return fmt.Errorf("this format cannot hold a reference to an object (%v)", p.Type())
}

// addressable returns p, or a copy of it if that is what it takes.
func addressable(p reflect.Value) reflect.Value {
	if p.CanAddr() {
		return p
	}
	return shallow(p)
}

func shallow(p reflect.Value) reflect.Value {
	c := reflect.New(p.Type()).Elem()
	c.Set(p)
	return c
}
