package visit

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode"
)

// members adds to t the fields of rt, which is t or is embedded in it at index.
func (b *builder) members(t *Type, rt reflect.Type, index []int) error {
	for i := range rt.NumField() {
		sf := rt.Field(i)
		sf.Index = append(slices.Clip(index), i)
		if err := b.member(t, sf); err != nil {
			return fmt.Errorf("%v.%s: %w", rt, sf.Name, err)
		}
	}
	return nil
}

func (b *builder) member(t *Type, sf reflect.StructField) error {
	kinTag, tagged := sf.Tag.Lookup("kin")
	if kinTag == "-" || !tagged && sf.Tag.Get("json") == "-" {
		t.hidden = append(t.hidden, sf.Index)
		return nil
	}
	f, err := parseTag(sf.Tag, nil)
	if err != nil {
		return err
	}
	jsonName, jsonOptions, _ := strings.Cut(sf.Tag.Get("json"), ",")
	if f.Name == "" && jsonName != "-" {
		f.Name = jsonName
	}
	if !tagged {
		for o := range strings.SplitSeq(jsonOptions, ",") {
			f.Optional = f.Optional || o == "omitempty" || o == "omitzero"
		}
	}
	if sf.Anonymous && f.Name == "" && !tagged {
		switch k := kindOf(sf.Type); {
		case k == KindStruct:
			return b.members(t, sf.Type, sf.Index)
		case k == KindOptional && kindOf(sf.Type.Elem()) == KindStruct:
			return fmt.Errorf("an embedded pointer needs a name in its kin tag")
		}
	}
	if !sf.IsExported() {
		if tagged {
			return fmt.Errorf("a field with a kin tag must be exported")
		}
		t.hidden = append(t.hidden, sf.Index)
		return nil
	}
	if f.Name == "" {
		f.Name = Kebab(sf.Name)
	}
	if t.Field(f.Name) != nil {
		return fmt.Errorf("two members are named %q", f.Name)
	}
	if f.Type, err = b.typeOf(sf.Type); err != nil {
		return err
	}
	f.Index = sf.Index
	f.Optional = f.Optional || f.Type.kind == KindOptional && !f.Required
	t.fields = append(t.fields, f)
	return nil
}

func hasExported(rt reflect.Type) bool {
	return slices.ContainsFunc(reflect.VisibleFields(rt), reflect.StructField.IsExported)
}

// Kebab returns the member name for a Go name: MaxHTTPConns is max-http-conns.
func Kebab(goName string) string {
	var b strings.Builder
	r := []rune(goName)
	lower := func(i int) bool { return i < len(r) && unicode.IsLower(r[i]) }
	for i, c := range r {
		if c == '_' {
			b.WriteByte('-')
			continue
		}
		if i > 0 && unicode.IsUpper(c) && r[i-1] != '_' {
			plural := lower(i+1) && r[i+1] == 's' && !lower(i+2) // the end of URLs
			if !unicode.IsUpper(r[i-1]) || lower(i+1) && !plural {
				b.WriteByte('-')
			}
		}
		b.WriteRune(unicode.ToLower(c))
	}
	return b.String()
}
