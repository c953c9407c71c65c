package kin

import "github.com/kin/kin/internal/ref"

func (v *Var[T]) peek() any { return v.Get() }

// Package inspect shows Vars that are not properties, and so have no name.
func init() {
	ref.Peek = func(p any) (any, bool) {
		if v, ok := p.(interface{ peek() any }); ok {
			return v.peek(), true
		}
		return nil, false
	}
}
