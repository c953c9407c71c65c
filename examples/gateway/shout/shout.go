// Package shout is a filter for the gateway that upper-cases response bodies.
//
// The stock gateway does not link it in. Import it to do so, or build the
// program in the directory wasm and load that while the gateway runs.
package shout

import (
	"bytes"
	"context"
	"unicode/utf8"

	"github.com/kin/kin"
	"github.com/kin/kin/examples/gateway/filter"
)

// A Shout is the class "shout".
type Shout struct {
	filter.Filter
	Suffix  kin.Var[string] `kin:"suffix" doc:"added to each body"`
	Shouted kin.Var[uint64] `kin:"shouted,readonly" doc:"how many bodies it has changed"`
}

func (s *Shout) rewrite(_ context.Context, r filter.Response) (filter.Response, error) {
	if len(r.Header["Content-Encoding"]) > 0 || !utf8.Valid(r.Body) {
		return r, nil // not text
	}
	r.Body = append(bytes.ToUpper(r.Body), s.Suffix.Get()...)
	return r, s.Shouted.Update(func(n uint64) uint64 { return n + 1 })
}

func init() {
	kin.Define("shout", func(c *kin.Def[Shout]) {
		c.Doc("upper-cases response bodies")
		c.UserCreatable()
		kin.Implement(c, filter.OnResponse, (*Shout).rewrite)
	})
}
