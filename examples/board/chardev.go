package main

import (
	"context"
	"os"

	"github.com/kin/kin"
)

// A Chardev is the host's end of a serial line.
type Chardev struct {
	kin.Object
	out *os.File
}

// Write is plain Go, and is all that a link to an io.Writer needs.
func (c *Chardev) Write(p []byte) (int, error) { return c.out.Write(p) }

// Stdout writes to standard output.
type Stdout struct{ Chardev }

// File appends to a file.
type File struct {
	Chardev
	Path string `kin:"path,required" doc:"the file to append to"`
}

func (f *File) open(context.Context) (err error) {
	if f.out, err = os.OpenFile(f.Path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); err != nil {
		return err
	}
	kin.Defer(f, f.out.Close)
	return nil
}

func init() {
	kin.Define("chardev", func(c *kin.Def[Chardev]) {
		c.Doc("the host's end of a serial line")
		c.Abstract()
		c.UserCreatable()
	})
	kin.Define("chardev-stdout", func(c *kin.Def[Stdout]) {
		c.Doc("writes to standard output")
		c.OnInit(func(s *Stdout) { s.out = os.Stdout })
	})
	kin.Define("chardev-file", func(c *kin.Def[File]) {
		c.Doc("appends to a file")
		c.OnRealize((*File).open)
	})
}
