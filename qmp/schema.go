package qmp

import (
	"maps"
	"slices"
	"strconv"

	"github.com/kin/kin/visit"
)

// A SchemaInfo is a command, an event or a type in the result of
// [QuerySchema]. Only the names of commands, events and built-in types mean
// anything. The schema has no maps, so a map is of type any.
type SchemaInfo struct {
	Name        string
	MetaType    string          // command, event, builtin, enum, array or object
	ArgType     string          `kin:",optional"`
	RetType     string          `kin:",optional"`
	JSONType    string          `kin:",optional"`
	ElementType string          `kin:",optional"`
	Members     *[]SchemaMember // of an object or enum
	Values      []string        `kin:",optional"` // of an enum
}

// A SchemaMember is a member of an object or enum.
type SchemaMember struct {
	Name    string
	Type    string      `kin:",optional"`
	Default *visit.Null // present if the member is optional
}

type schemaBuilder struct {
	entries []SchemaInfo
	names   map[any]string // by Go type, enum field or name of a built-in
}

func (s *Server) schema() []SchemaInfo {
	s.mu.RLock()
	defer s.mu.RUnlock()
	b := schemaBuilder{names: map[any]string{}}
	for _, name := range slices.Sorted(maps.Keys(s.handlers)) {
		h := s.handlers[name]
		info := SchemaInfo{Name: name, MetaType: "command", ArgType: b.typeName(h.in, nil), RetType: b.typeName(h.out, nil)}
		b.entries = append(b.entries, info)
	}
	for _, name := range slices.Sorted(maps.Keys(s.events)) {
		info := SchemaInfo{Name: name, MetaType: "event", ArgType: b.typeName(s.events[name], nil)}
		b.entries = append(b.entries, info)
	}
	return b.entries
}

// define adds the entry for key, once. It is named first, as it may refer to itself.
func (b *schemaBuilder) define(key any, build func() SchemaInfo) string {
	name, ok := b.names[key]
	if !ok {
		if name, ok = key.(string); !ok {
			name = strconv.Itoa(len(b.names))
		}
		b.names[key] = name
		info := build()
		info.Name = name
		b.entries = append(b.entries, info)
	}
	return name
}

func (b *schemaBuilder) builtin(name, jsonType string) string {
	return b.define(name, func() SchemaInfo { return SchemaInfo{MetaType: "builtin", JSONType: jsonType} })
}

// typeName defines t. The enum tag of f, if f is not nil, applies to its strings.
func (b *schemaBuilder) typeName(t *visit.Type, f *visit.Field) string {
	key, values := [2]any{t.Go()}, t.Enum()
	if f != nil && f.Enum != nil {
		key[1], values = f, f.Enum
	}
	switch t.Kind() {
	case visit.KindOptional:
		return b.typeName(t.Elem(), f)
	case visit.KindBool:
		return b.builtin("bool", "boolean")
	case visit.KindInt, visit.KindUint, visit.KindSize:
		return b.builtin("int", "int")
	case visit.KindFloat:
		return b.builtin("number", "number")
	case visit.KindNull:
		return b.builtin("null", "null")
	case visit.KindAny, visit.KindMap:
		return b.builtin("any", "value")
	case visit.KindList:
		return b.define(key, func() SchemaInfo { return SchemaInfo{MetaType: "array", ElementType: b.typeName(t.Elem(), f)} })
	case visit.KindStruct:
		return b.define(key, func() SchemaInfo { return b.object(t) })
	}
	if values == nil {
		return b.builtin("str", "string")
	}
	return b.define(key, func() SchemaInfo {
		var members []SchemaMember
		for _, v := range values {
			members = append(members, SchemaMember{Name: v})
		}
		return SchemaInfo{MetaType: "enum", Members: &members, Values: values}
	})
}

func (b *schemaBuilder) object(t *visit.Type) SchemaInfo {
	var members []SchemaMember
	for f := range t.Fields() {
		m := SchemaMember{Name: f.Name, Type: b.typeName(f.Type, f)}
		if !f.Required {
			m.Default = new(visit.Null)
		}
		members = append(members, m)
	}
	return SchemaInfo{MetaType: "object", Members: &members}
}
