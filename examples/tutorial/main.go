// Tutorial is the program that docs/tutorial.md builds.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/cli"
)

// A Notebook appends to a file.
type Notebook struct {
	kin.Object
	Path string `kin:"path,required" doc:"the file to append to"`
	file *os.File
}

func (n *Notebook) open(context.Context) (err error) {
	if n.file, err = os.OpenFile(n.Path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); err != nil {
		return err
	}
	kin.Defer(n, n.file.Close)
	return nil
}

func (n *Notebook) Write(p []byte) (int, error) { return n.file.Write(p) }

// A Reminder writes a line again and again.
type Reminder struct {
	kin.Object
	Every time.Duration       `kin:"every" default:"1s" range:"10ms.."`
	Text  kin.Var[string]     `kin:"text,required"`
	Out   kin.Link[io.Writer] `kin:"out,required"`
}

func (r *Reminder) start(context.Context) error {
	kin.Every(r, r.Every, r.remind)
	return nil
}

func (r *Reminder) remind(ctx context.Context) error {
	return r.Out.Use(ctx, func(out io.Writer) error {
		_, err := fmt.Fprintln(out, r.Text.Get())
		return err
	})
}

func init() {
	kin.Define("notebook", func(c *kin.Def[Notebook]) {
		c.UserCreatable()
		c.OnRealize((*Notebook).open)
	})
	kin.Define("reminder", func(c *kin.Def[Reminder]) {
		c.UserCreatable()
		c.OnRealize((*Reminder).start)
	})
}

func main() { cli.Main() }
