package config

import (
	"reflect"
	"slices"
	"strings"

	"github.com/kin/kin/visit"
)

// decode reads n as a value of f, and reports everything that is wrong with it.
func decode(f *visit.Field, n *visit.Node) (reflect.Value, error) {
	value, r := reflect.New(f.Type.Go()).Elem(), visit.NewReader(n)
	r.All = true
	return value, f.Visit(r, value)
}

// encode spells a value of f in the one way that kin does, secrets included.
func encode(f *visit.Field, value reflect.Value) (visit.Node, error) {
	var w valueWriter
	err := f.Visit(&w, value)
	return w.Node(), err
}

// canonical respells n, so that equal values give equal nodes.
func canonical(f *visit.Field, n *visit.Node) (visit.Node, error) {
	value, err := decode(f, n)
	if err != nil {
		return visit.Node{}, err
	}
	return encode(f, value)
}

// A valueWriter writes values as a person would in a document.
type valueWriter struct{ visit.Writer }

func (*valueWriter) Secrets() bool { return true }

func (w *valueWriter) Size(s *visit.Size) error {
	if text := s.String(); strings.Trim(text, "0123456789") != "" {
		return w.Any(&visit.Node{Kind: visit.NodeString, Dialect: visit.Person, Text: text})
	}
	return w.Writer.Size(s)
}

// same reports whether two values of a property mean the same. They may differ
// in Go type, across an upgrade of their module.
func same(a, b any) bool {
	if a, ok := a.([]string); ok {
		if b, ok := b.([]string); ok {
			return slices.Equal(a, b)
		}
	}
	if reflect.DeepEqual(a, b) {
		return true
	}
	x, errX := encodeAny(a)
	y, errY := encodeAny(b)
	return errX == nil && errY == nil && x.Equal(y)
}

// encodeAny is encode for a value that tells its own type.
func encodeAny(value any) (visit.Node, error) {
	if value == nil {
		return visit.Node{}, nil
	}
	t, err := visit.TypeOf(reflect.TypeOf(value))
	if err != nil {
		return visit.Node{}, err
	}
	return encode(&visit.Field{Type: t}, reflect.ValueOf(value))
}
