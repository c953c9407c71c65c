package config

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"

	"github.com/kin/kin/visit"
)

const (
	sizePattern     = `^\s*\+?(0[xX][0-9a-fA-F_]+|([0-9][0-9_]*(\.0*)?|\.0+)\s*[bB]?|([0-9][0-9_]*(\.[0-9]*)?|\.[0-9]+)\s*[kKmMgGtTpPeE][iI]?[bB]?)\s*$`
	durationPattern = `^[-+]?(0|` + decimal + `d(` + decimal + timeUnit + `)*|(` + decimal + timeUnit + `)+)$`
	decimal         = `([0-9]+(\.[0-9]*)?|\.[0-9]+)`
	timeUnit        = `(ns|us|µs|μs|ms|s|m|h)`
	boolPattern     = `^([yY]([eE][sS])?|[nN][oO]?|[oO]([nN]|[fF][fF])|[tT][rR][uU][eE]|[fF][aA][lL][sS][eE])$`
	modePattern     = `^0[oO]?[0-7]+$`
	// The integers that YAML 1.2 takes for strings. A schema cannot see quotes.
	integerPattern = `^[-+]?([0-9]+(_[0-9]+)+|0[xX][0-9a-fA-F]*(_[0-9a-fA-F]+)+|0[bB](_?[01])+)$`
	base64Pattern  = `^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$`
)

// A schemaWriter collects the definitions of one JSON Schema.
type schemaWriter struct {
	defs  visit.Node
	names map[any]string // of the definitions, by what they describe
	taken map[string]bool
}

// define returns a reference to the definition for key, which build makes the
// first time. Build may refer to the definition that it is making.
func (w *schemaWriter) define(key any, name string, build func() visit.Node) visit.Node {
	if w.names[key] == "" {
		safe := []byte(name)
		for i, c := range safe {
			if !('a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || c == '.') {
				safe[i] = '-'
			}
		}
		for name = string(safe); w.taken[name]; {
			name = string(safe) + "-" + strconv.Itoa(len(w.names))
			safe = append(safe, '-')
		}
		w.names[key], w.taken[name] = name, true
		def := build()
		put(&w.defs, name, def)
	}
	return object(member("$ref", text("#/$defs/"+w.names[key])))
}

func typed(name string, members ...visit.Member) visit.Node {
	return object(append([]visit.Member{member("type", text(name))}, members...)...)
}

func anyOf(choices ...visit.Node) visit.Node { return object(member("anyOf", list(choices...))) }
func oneOfNames(names ...string) visit.Node  { return object(member("enum", texts(names...))) }
func matching(pattern string) visit.Node     { return typed("string", member("pattern", text(pattern))) }

// closed describes a mapping with just these keys.
func closed(properties visit.Node, required ...string) visit.Node {
	n := typed("object", member("properties", properties), member("additionalProperties", boolean(false)))
	if len(required) > 0 {
		put(&n, "required", texts(required...))
	}
	return n
}

func documented(n visit.Node, doc string) visit.Node {
	if doc != "" {
		n.Members = append(slices.Clip(n.Members), member("description", text(doc)))
	}
	return n
}

// orReference also allows $env, $file and $expand, and for a secret $keep.
func (w *schemaWriter) orReference(n visit.Node, secret bool) visit.Node {
	only := func(key string, value visit.Node, doc string, others ...visit.Member) visit.Node {
		return closed(object(append(others, member(key, documented(value, doc)))...), key)
	}
	n = anyOf(n, w.define(keyEnv, "reference", func() visit.Node {
		fallback := member(keyDefault, documented(object(), "the value to use if that is missing or empty"))
		return anyOf(only(keyEnv, typed("string"), "the environment variable that holds the value", fallback),
			only(keyFile, typed("string"), "the file that holds the value, relative to this one", fallback),
			only(keyExpand, typed("string"), "text in which ${NAME} and ${NAME:-DEFAULT} are filled in from the environment"))
	}))
	if choices := &n.Members[0].Value; secret {
		choices.Items = append(choices.Items, keepSchema())
	}
	return n
}

func keepSchema() visit.Node {
	return closed(object(member(keyKeep, documented(object(member("const", boolean(true))), "keep the running secret"))), keyKeep)
}

// field describes the values of a property or struct member.
func (w *schemaWriter) field(f *visit.Field, t *visit.Type, secret bool) visit.Node {
	secret = secret || f.Secret
	n := documented(w.value(f, t, secret), f.Doc)
	if f.HasDefault && !secret && !t.HasSecret() {
		if def, err := canonical(f, &visit.Node{Kind: visit.NodeText, Dialect: visit.Person, Text: f.Default}); err == nil {
			put(&n, "default", def)
		}
	}
	return n
}

// value describes t, a part of f, whose range and enum apply to its scalars.
func (w *schemaWriter) value(f *visit.Field, t *visit.Type, secret bool) visit.Node {
	type key struct {
		f      *visit.Field
		t      *visit.Type
		secret bool
	}
	build := func() visit.Node { return w.orReference(w.literal(f, t, secret), secret) }
	switch name := t.Go().Name(); {
	case t.Kind() == visit.KindStruct, t.Kind() == visit.KindAny:
		return w.define(key{nil, t, secret}, "value."+t.Name(), build)
	case t.Elem() != nil && name != "": // only a named type can contain itself
		return w.define(key{f, t, secret}, "value."+name, build)
	}
	return build()
}

func (w *schemaWriter) literal(f *visit.Field, t *visit.Type, secret bool) visit.Node {
	notReference := object(member("not", oneOfNames(keyEnv, keyFile, keyKeep)))
	switch t.Kind() {
	case visit.KindBool:
		return anyOf(typed("boolean"), matching(boolPattern))
	case visit.KindInt, visit.KindUint:
		if isFileMode(t) {
			return anyOf(numberSchema("integer", f, t), matching(modePattern))
		}
		return anyOf(numberSchema("integer", f, t), matching(integerPattern))
	case visit.KindSize:
		return anyOf(numberSchema("integer", f, t), matching(sizePattern))
	case visit.KindFloat:
		n := anyOf(numberSchema("number", f, t))
		for _, name := range []string{"NaN", "+Inf", "-Inf"} {
			if accepts(f, t, text(name)) {
				n.Members[0].Value.Items = append(n.Members[0].Value.Items, oneOfNames(name))
			}
		}
		return n
	case visit.KindDuration:
		if accepts(f, t, number(0)) {
			return anyOf(matching(durationPattern), object(member("const", number(0))))
		}
		return matching(durationPattern)
	case visit.KindBytes:
		return matching(base64Pattern)
	case visit.KindEnum:
		return oneOfTexts(t.Enum())
	case visit.KindNull:
		return typed("null")
	case visit.KindOptional:
		return anyOf(typed("null"), w.value(f, t.Elem(), secret))
	case visit.KindList:
		n := typed("array", member("items", w.value(f, t.Elem(), secret)))
		if rt := t.Go(); rt.Kind() == reflect.Array {
			put(&n, "minItems", number(rt.Len()))
			put(&n, "maxItems", number(rt.Len()))
		}
		return n
	case visit.KindMap:
		keys := notReference
		switch t.Key().Kind() {
		case visit.KindEnum:
			keys = oneOfNames(t.Key().Enum()...)
		case visit.KindInt, visit.KindUint:
			keys = matching(`^[-+]?[0-9][0-9a-fA-F_xXoO]*$`)
		}
		return typed("object", member("propertyNames", keys), member("additionalProperties", w.value(f, t.Elem(), secret)))
	case visit.KindStruct:
		properties, required := object(), []string(nil)
		for m := range t.Fields() {
			mt := m.Type
			if mt.Kind() == visit.KindOptional {
				mt = mt.Elem() // it is left out, not null
			}
			if put(&properties, m.Name, w.field(m, mt, secret)); m.Required && !m.HasDefault {
				required = append(required, m.Name)
			}
		}
		return closed(properties, required...)
	case visit.KindAny:
		self := w.value(f, t, secret)
		return object(member("propertyNames", notReference), member("items", self), member("additionalProperties", self))
	case visit.KindRef:
		return boolean(false)
	}
	if f.Enum != nil {
		return oneOfTexts(f.Enum)
	}
	return anyText()
}

// anyText describes a string, which may be written as a number or a boolean is.
func anyText() visit.Node { return object(member("type", texts("string", "number", "boolean"))) }

// oneOfTexts allows names, also as the numbers or booleans that they are without quotes.
func oneOfTexts(names []string) visit.Node {
	choices := texts(names...)
	for _, name := range names {
		if n := (visit.Node{Kind: visit.NodeText, Text: name}).Typed(); n.Kind != visit.NodeString {
			choices.Items = append(choices.Items, n)
		}
	}
	return object(member("enum", choices))
}

// scalarField returns the rules of f for one of its scalars, of type t.
func scalarField(f *visit.Field, t *visit.Type) *visit.Field {
	scalar := *f
	scalar.Type, scalar.Secret = t, false
	return &scalar
}

func accepts(f *visit.Field, t *visit.Type, n visit.Node) bool {
	_, err := decode(scalarField(f, t), &n)
	return err == nil
}

func numberSchema(name string, f *visit.Field, t *visit.Type) visit.Node {
	var lo, hi visit.Node
	switch spare := 64 - t.Bits(); t.Kind() {
	case visit.KindInt:
		lo, hi = number(int64(math.MinInt64)>>spare), number(int64(math.MaxInt64)>>spare)
	case visit.KindFloat:
		limit := math.MaxFloat64
		if spare > 0 {
			limit = math.MaxFloat32
		}
		hi = visit.Node{Kind: visit.NodeNumber, Text: fmt.Sprint(limit)}
		lo = visit.Node{Kind: visit.NodeNumber, Text: fmt.Sprint(-limit)}
	default:
		lo, hi = number(0), number(uint64(math.MaxUint64)>>spare)
	}
	bound := func(tag string, widest visit.Node) visit.Node {
		var w visit.Writer
		value, err := decode(scalarField(f, t), &visit.Node{Kind: visit.NodeText, Dialect: visit.Person, Text: tag})
		if err != nil || t.Visit(&w, value) != nil || w.Node().Kind != visit.NodeNumber {
			return widest
		}
		return w.Node()
	}
	return typed(name, member("minimum", bound(f.Min, lo)), member("maximum", bound(f.Max, hi)))
}
