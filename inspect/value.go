package inspect

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/ref"
)

// The bounds on one value. Together they also end cycles.
const (
	maxValueDepth = 6
	maxValueBytes = 1000
	maxItems      = 16
	maxSortedKeys = 1000
)

const (
	hiddenSecret = "<secret>"
	hiddenCopy   = "<hidden>"
)

// A valueWriter spells one value.
type valueWriter struct {
	b         strings.Builder
	home      string // the package whose unexported fields are shown
	secretive bool   // any data may be a copy of a secret
}

// text returns what f writes. If f panics, as a String method may, it says so.
func (w *valueWriter) text(f func()) (s string) {
	defer func() {
		if p := recover(); p != nil {
			w.write("<panic: " + clip(fmt.Sprint(p)) + ">")
		}
		s = w.b.String()
	}()
	f()
	return
}

func (w *valueWriter) write(s string) { w.b.WriteString(s) }

func (w *valueWriter) field(v reflect.Value, f reflect.StructField, depth int) {
	if isSecret(f) {
		w.write(hiddenSecret)
	} else {
		w.value(unlocked(v), depth)
	}
}

func isSecret(f reflect.StructField) bool {
	return slices.ContainsFunc([]string{"kin", "state"}, func(tag string) bool {
		return slices.Contains(strings.Split(f.Tag.Get(tag), ",")[1:], "secret")
	})
}

// holdsSecret reports whether a value of type t can have a secret member.
func holdsSecret(t reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[t] {
		return false
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return holdsSecret(t.Elem(), seen)
	case reflect.Struct:
		for f := range t.Fields() {
			if isSecret(f) || holdsSecret(f.Type, seen) {
				return true
			}
		}
	}
	return false
}

func isNil(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface, reflect.Map, reflect.Slice, reflect.Func, reflect.Chan, reflect.UnsafePointer:
		return v.IsNil()
	}
	return !v.IsValid()
}

func (w *valueWriter) value(v reflect.Value, depth int) {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if isNil(v) {
		w.write("nil")
		return
	}
	if !v.CanAddr() { // for the methods of its pointer, and its unexported fields
		addressable := reflect.New(v.Type()).Elem()
		addressable.Set(v)
		v = addressable
	}
	switch {
	case isObject(v.Type()):
		w.write(objectLabel(kin.ObjectOf(v.Interface())))
	case isObject(v.Addr().Type()):
		w.write(objectLabel(kin.ObjectOf(v.Addr().Interface())))
	case w.secretive && v.Kind() != reflect.Bool:
		w.write(hiddenCopy)
	case depth > maxValueDepth || w.b.Len() > maxValueBytes:
		w.write("...")
	case !w.special(v, depth):
		w.byKind(v, depth)
	}
}

// special writes the values that know best how they are read, and reports
// whether v is one.
func (w *valueWriter) special(v reflect.Value, depth int) bool {
	p := v.Addr().Interface()
	if value, ok := load(p); ok {
		w.value(reflect.ValueOf(value), depth+1)
		return true
	}
	var text func() string
	switch p := p.(type) {
	case error:
		text = p.Error
	case fmt.Stringer:
		text = p.String
	}
	if text == nil || holdsSecret(v.Type(), map[reflect.Type]bool{}) {
		return false
	}
	w.write(clip(text()))
	return true
}

// load reads the Var or atomic that p points to.
func load(p any) (any, bool) {
	switch p := p.(type) {
	case *atomic.Bool:
		return p.Load(), true
	case *atomic.Int32:
		return p.Load(), true
	case *atomic.Int64:
		return p.Load(), true
	case *atomic.Uint32:
		return p.Load(), true
	case *atomic.Uint64:
		return p.Load(), true
	case *atomic.Value:
		return p.Load(), true
	}
	return ref.Peek(p)
}

func (w *valueWriter) byKind(v reflect.Value, depth int) {
	switch v.Kind() {
	case reflect.String:
		w.write(strconv.Quote(clip(v.String())))
	case reflect.Pointer:
		if !w.special(v.Elem(), depth) {
			w.write("&")
			w.value(v.Elem(), depth+1)
		}
	case reflect.Slice, reflect.Array:
		w.items("[", "]", v.Len(), v.Len(), func(i int) { w.value(v.Index(i), depth+1) })
	case reflect.Map:
		w.entries(v, depth)
	case reflect.Struct:
		w.members(v, depth)
	case reflect.Func, reflect.Chan, reflect.UnsafePointer:
		w.write(fmt.Sprintf("%#x", v.Pointer()))
	default:
		w.write(fmt.Sprint(v))
	}
}

// items writes the first few of n items, of which only the first known can be.
func (w *valueWriter) items(open, end string, n, known int, item func(i int)) {
	w.write(open)
	for i := range n {
		if i > 0 {
			w.write(", ")
		}
		if i == known || i == maxItems || w.b.Len() > maxValueBytes {
			w.write(fmt.Sprintf("... %d in all", n))
			break
		}
		item(i)
	}
	w.write(end)
}

func (w *valueWriter) entries(v reflect.Value, depth int) {
	type entry struct {
		key   string
		value reflect.Value
	}
	var entries []entry
	if v.Len() <= maxSortedKeys {
		for key, value := range v.Seq2() {
			// Keys get one level, or a map keyed by pointers could multiply the work.
			k := valueWriter{home: w.home}
			entries = append(entries, entry{k.text(func() { k.value(key, max(depth+1, maxValueDepth-1)) }), value})
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.key, b.key) })
	w.items("{", "}", v.Len(), len(entries), func(i int) {
		w.write(entries[i].key + ": ")
		w.value(entries[i].value, depth+1)
	})
}

// members leaves out the private parts of other packages' structs, which their
// own locks guard.
func (w *valueWriter) members(v reflect.Value, depth int) {
	var shown []reflect.StructField
	for f := range v.Type().Fields() {
		if f.IsExported() || f.PkgPath == w.home && f.Name != "_" {
			shown = append(shown, f)
		}
	}
	if len(shown) == 0 && v.NumField() > 0 {
		w.write("{...}")
		return
	}
	w.items("{", "}", len(shown), len(shown), func(i int) {
		w.write(shown[i].Name + ": ")
		w.field(v.Field(shown[i].Index[0]), shown[i], depth+1)
	})
}
