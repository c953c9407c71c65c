// Package snapshot is the format in which state leaves an object: in a file, and
// between two versions of a module. docs/state.md describes it.
package snapshot

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/kin/kin/visit"
)

// Spell returns the text by which two programs agree on the type of some state.
// It leaves out what does not change the values: the names of Go types, and the
// order of members. It fails for a type whose values would not be kept whole.
func Spell(t *visit.Type) (string, error) { return spell(t, nil) }

func spell(t *visit.Type, outer []*visit.Type) (string, error) {
	if i := slices.Index(outer, t); i >= 0 {
		return "outer" + strconv.Itoa(len(outer)-i), nil
	}
	outer = append(outer, t)
	name, rt := t.Kind().String(), t.Go()
	switch t.Kind() {
	case visit.KindRef:
		return "", fmt.Errorf("%v refers to an object, which only a link can keep", rt)
	case visit.KindInt, visit.KindUint, visit.KindFloat:
		if rt.Kind() == reflect.Int || rt.Kind() == reflect.Uint {
			return name + "64", nil // whatever the machine
		}
		return name + strconv.Itoa(t.Bits()), nil
	case visit.KindStruct:
		return spellStruct(t, outer)
	case visit.KindList, visit.KindBytes:
		if rt.Kind() == reflect.Array {
			name += "[" + strconv.Itoa(rt.Len()) + "]"
		}
	}
	var parts []string
	for _, part := range []*visit.Type{t.Key(), t.Elem()} {
		if part == nil {
			continue
		}
		text, err := spell(part, outer)
		if err != nil {
			return "", err
		}
		parts = append(parts, text)
	}
	if parts != nil {
		name += "<" + strings.Join(parts, ", ") + ">"
	}
	return name, nil
}

func spellStruct(t *visit.Type, outer []*visit.Type) (string, error) {
	if err := CheckWhole(t); err != nil {
		return "", err
	}
	var members []string
	for f := range t.Fields() {
		text, err := spell(f.Type, outer)
		if err != nil {
			return "", err
		}
		members = append(members, f.Name+": "+text)
	}
	slices.Sort(members)
	return "{" + strings.Join(members, ", ") + "}", nil
}

// CheckWhole refuses a struct with a field that its codec would silently leave out.
func CheckWhole(t *visit.Type) error {
	members := slices.Collect(t.Fields())
	for _, f := range reflect.VisibleFields(t.Go()) {
		flattened := f.Anonymous && f.Type.Kind() == reflect.Struct
		inMember := slices.ContainsFunc(members, func(m *visit.Field) bool {
			return len(m.Index) < len(f.Index) && slices.Equal(m.Index, f.Index[:len(m.Index)])
		})
		if !f.IsExported() && !flattened && !inMember && f.Name != "_" && f.Type.Size() > 0 && f.Tag.Get("kin") != "-" {
			return fmt.Errorf("the unexported field %s of %v would be lost; export it, or tag it `kin:\"-\"`", f.Name, t.Go())
		}
	}
	return nil
}
