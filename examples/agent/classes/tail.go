package classes

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/kin/kin"
)

// A TailInput reads metrics from a file as it grows.
type TailInput struct {
	kin.Object
	Path     string         `kin:"path,required" doc:"the file, which need not exist yet"`
	Bookmark string         `kin:"bookmark" doc:"a file that keeps its place between runs; without one it starts at the end"`
	Every    time.Duration  `kin:"every" default:"250ms" range:"1ms.." doc:"how often to look for more"`
	Out      kin.Link[Sink] `kin:"out,required" doc:"where the metrics go"`
	Bad      kin.Counter    `kin:"bad-lines" doc:"how many lines were no metric"`

	cursor *cursor
}

func init() {
	kin.Define("tail-input", func(c *kin.Def[TailInput]) {
		c.Doc("reads lines such as hits:1|c from a growing file")
		c.UserCreatable()
		c.OnRealize((*TailInput).open)
	})
}

func (in *TailInput) open(context.Context) error {
	path, err := filepath.Abs(in.Path)
	if err != nil {
		return err
	}
	// A successor with the same file gets the same cursor.
	in.cursor, err = kin.Share(in, path, func() (*cursor, error) {
		c := &cursor{path: path}
		return c, c.resume(in.Bookmark)
	})
	if err == nil {
		err = in.cursor.claim(in)
	}
	if err != nil {
		return err
	}
	kin.Go(in, in.follow)
	return nil
}

func (in *TailInput) follow(ctx context.Context) error {
	deliver := func(line string) error {
		m, err := Parse(line, time.Now())
		if err != nil {
			in.Bad.Add(1)
			kin.Logger(in).Warn("dropped a line", "err", err)
			return nil
		}
		return in.Out.Use(ctx, func(out Sink) error { return out.Push(ctx, m) })
	}
	catchUp := func() error { return errors.Join(in.cursor.advance(deliver), in.cursor.save(in.Bookmark)) }
	for tick := time.Tick(in.Every); ; {
		select {
		case <-tick:
		case <-ctx.Done():
			return catchUp() // what was written up to now
		}
		kin.Degrade(in, catchUp())
	}
}
