package objctype_test

import (
	"fmt"
	"go/ast"
	"io"
	"math/rand/v2"
	"net/http"
	"reflect"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/kin/kin/objctype"
)

type (
	list       struct{ Next *list }
	selfPtr    *selfPtr
	selfSlice  []selfSlice
	selfArray  [2]*selfArray
	selfMap    map[string]selfMap
	box[T any] struct{ V T }
)

var goTypes = []reflect.Type{
	reflect.TypeFor[bool](), reflect.TypeFor[int8](), reflect.TypeFor[uint16](), reflect.TypeFor[int](),
	reflect.TypeFor[uintptr](), reflect.TypeFor[int64](), reflect.TypeFor[float32](), reflect.TypeFor[float64](),
	reflect.TypeFor[complex64](), reflect.TypeFor[complex128](), reflect.TypeFor[string](),
	reflect.TypeFor[any](), reflect.TypeFor[io.Writer](), reflect.TypeFor[func()](), reflect.TypeFor[unsafe.Pointer](),
	reflect.TypeFor[struct{}](), reflect.TypeFor[[0]int64](), reflect.TypeFor[atomic.Int64](), reflect.TypeFor[time.Time](),
	reflect.TypeFor[list](), reflect.TypeFor[*list](), reflect.TypeFor[selfPtr](), reflect.TypeFor[selfSlice](),
	reflect.TypeFor[selfArray](), reflect.TypeFor[selfMap](), reflect.TypeFor[box[<-chan box[[]any]]](),
	reflect.TypeFor[[]struct {
		A int `x:"'>}=\""`
	}](),
	reflect.TypeFor[http.Server](), reflect.TypeFor[http.Transport](), reflect.TypeFor[ast.File](),
}

func randomGoType(r *rand.Rand, depth int) reflect.Type {
	if depth == 0 {
		return goTypes[r.IntN(len(goTypes))]
	}
	switch r.IntN(8) {
	case 0:
		return reflect.ArrayOf(r.IntN(4), randomGoType(r, depth-1))
	case 1:
		return reflect.PointerTo(randomGoType(r, depth-1))
	case 2:
		return reflect.SliceOf(randomGoType(r, depth-1))
	}
	fields := make([]reflect.StructField, r.IntN(5))
	for i := range fields {
		fields[i] = reflect.StructField{Name: fmt.Sprint("F", i), Type: randomGoType(r, r.IntN(depth))}
	}
	return reflect.StructOf(fields)
}

func TestFromGoAgreesWithGo(t *testing.T) {
	check := func(goType reflect.Type) {
		text := objctype.FromGo(goType, nil).String()
		typ, err := objctype.Parse(text)
		if err != nil {
			t.Fatalf("%v gives %s: %v", goType, text, err)
		}
		layout, err := typ.Layout(objctype.GoTarget())
		if err != nil || layout.Size != int64(goType.Size()) || layout.Align != int64(goType.Align()) {
			t.Fatalf("%v gives %s: %v, %v; Go has %d/%d", goType, text, layout, err, goType.Size(), goType.Align())
		}
		if goType.Kind() == reflect.Struct {
			for f := range goType.Fields() {
				if i := f.Index[0]; layout.Offsets[i] != int64(f.Offset) || typ.Fields()[i].Name != f.Name {
					t.Fatalf("%v gives %s: field %s differs", goType, text, f.Name)
				}
			}
		}
	}
	for _, goType := range goTypes {
		check(goType)
	}
	r := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		check(randomGoType(r, 3))
	}
}

func TestFromGoClasses(t *testing.T) {
	known := func(t reflect.Type) *objctype.Type {
		if t == reflect.TypeFor[*list]() {
			return objctype.ObjectOf(`a"<b>`, "P")
		}
		return nil
	}
	type holder struct {
		A *list
		B **list
		C [2]*list
	}
	const want = `{objctype_test.holder="A"@"a__b_<P>""B"^@"C"[2@"a__b_<P>"]}`
	got := objctype.FromGo(reflect.TypeFor[holder](), known).String()
	if got != want || len(objctype.MustParse(got).Fields()) != 3 {
		t.Errorf("got %s, want %s", got, want)
	}
}
