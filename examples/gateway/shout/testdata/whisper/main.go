// This program is another version of the module shout, which lower-cases.
package main

import (
	"bytes"
	"context"
	"errors"

	"github.com/kin/kin"
	"github.com/kin/kin/examples/gateway/filter"
	"github.com/kin/kin/wasm/guest"
)

type whisper struct {
	filter.Filter
	Suffix kin.Var[string] `kin:"suffix"`
}

func init() {
	kin.Define("shout", func(c *kin.Def[whisper]) {
		c.UserCreatable()
		c.OnRealize(func(w *whisper, _ context.Context) error {
			if w.Suffix.Get() == "!!!" {
				return errors.New("too loud for this version")
			}
			return nil
		})
		kin.Implement(c, filter.OnResponse, func(w *whisper, _ context.Context, r filter.Response) (filter.Response, error) {
			r.Body = append(bytes.ToLower(r.Body), w.Suffix.Get()...)
			return r, nil
		})
	})
	guest.Export(guest.Module{ID: "shout", Version: "2.0.0"})
}

func main() {}
