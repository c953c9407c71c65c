package classes

import (
	"context"
	"path/filepath"
	"time"

	"github.com/kin/kin"
)

// A TailInput reads metrics from a file, from its start and then as it grows.
type TailInput struct {
	kin.Object
	Path  string         `kin:"path,required" doc:"the file, which need not exist yet"`
	Every time.Duration  `kin:"every" default:"250ms" range:"1ms.." doc:"how often to look for more"`
	Out   kin.Link[Sink] `kin:"out,required" doc:"where the metrics go"`
	Bad   kin.Counter    `kin:"bad-lines" doc:"how many lines were no metric"`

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
		return c, c.open()
	})
	if err != nil {
		return err
	}
	kin.Go(in, in.follow)
	return nil
}

func (in *TailInput) follow(ctx context.Context) error {
	deliver := func(line string) error {
		m, err := Parse(line)
		if err != nil {
			in.Bad.Add(1)
			kin.Logger(in).Warn("dropped a line", "err", err)
			return nil
		}
		return in.Out.Use(ctx, func(out Sink) error { return out.Push(ctx, m) })
	}
	for tick := time.Tick(in.Every); ; {
		select {
		case <-tick:
		case <-ctx.Done():
			return in.cursor.advance(deliver) // what was written up to now
		}
		kin.Degrade(in, in.cursor.advance(deliver))
	}
}
