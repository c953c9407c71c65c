package parts

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/boundary/contract/base"
)

// A Bin is the class "bin": it queues lines for its journal, as an output does.
type Bin struct {
	base.Tool
	Flush string `kin:"flush" enum:"last,timer,goroutine,inherit" default:"last"`

	mu    sync.Mutex
	queue []string
	pool  *pool
}

// A pool is a value that bins share.
type pool struct {
	serial  int64
	onClose func() error
}

var pools atomic.Int64

func (p *pool) Close() error { return p.onClose() }

// A Rack is the class "rack", whose realize hook adds children.
type Rack struct {
	base.Tool
	Slots  int  `kin:"slots"`
	Broken bool `kin:"broken"`
}

// A Bookmark is the class "bookmark", which uses the journal that it is in.
type Bookmark struct {
	kin.Object
	In kin.Link[*base.Journal] `kin:"in,parent"`
}

func (b *Bookmark) tell(ctx context.Context, what string) error {
	return b.In.Use(ctx, func(j *base.Journal) error {
		return write(ctx, j, fmt.Sprint(what, " ", j.Title, ", ", kin.StateOf(j)))
	})
}

func init() {
	kin.Define("bookmark", func(c *kin.Def[Bookmark]) {
		c.OnRealize(func(b *Bookmark, ctx context.Context) error { return b.tell(ctx, "put in") })
		c.OnUnrealize(func(b *Bookmark, ctx context.Context) error { return b.tell(ctx, "taken from") })
	})
	kin.Define("bin", func(c *kin.Def[Bin]) {
		c.UserCreatable()
		kin.Implement(c, base.Run, (*Bin).run)
		c.OnHandOver((*Bin).inherit)
		c.OnRealize((*Bin).start)
		c.OnDrained((*Bin).drained)
	})
	kin.Define("rack", func(c *kin.Def[Rack]) {
		c.OnRealize((*Rack).fill)
		kin.Implement(c, base.Run, func(r *Rack, ctx context.Context, c base.Command) (string, error) {
			return "", kin.Remove(ctx, kin.ChildOf(r, c.Text))
		})
	})
}

func (b *Bin) run(_ context.Context, c base.Command) (string, error) {
	if c.Do == "pool" {
		return fmt.Sprint(b.pool.serial), nil
	}
	b.push(c.Text)
	return "", nil
}

func (b *Bin) push(lines ...string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.queue = append(b.queue, lines...)
}

func (b *Bin) take() (lines []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	lines, b.queue = b.queue, nil
	return lines
}

func (b *Bin) flush(ctx context.Context, why string) error {
	lines := b.take()
	if lines == nil {
		return nil
	}
	return b.Journal.Use(ctx, func(j *base.Journal) error { return write(ctx, j, why+": "+strings.Join(lines, " ")) })
}

func (b *Bin) inherit(_ context.Context, old *Bin) error {
	if b.Flush == "inherit" {
		kin.Go(b, func(context.Context) error { b.push(old.take()...); return nil })
	}
	return nil
}

func (b *Bin) start(context.Context) (err error) {
	journal := b.Journal.Get()
	b.pool, err = kin.Share(b, "pool", func() (*pool, error) {
		return &pool{pools.Add(1), func() error { return write(context.Background(), journal, "pool closed") }}, nil
	})
	switch b.Flush {
	case "timer":
		kin.Every(b, time.Millisecond, func(ctx context.Context) error { return b.flush(ctx, "tick") })
	case "goroutine":
		kin.Go(b, func(ctx context.Context) error {
			err := write(ctx, journal, "started")
			<-ctx.Done()
			return errors.Join(err, b.flush(ctx, "cancelled"))
		})
	}
	return err
}

func (b *Bin) drained(ctx context.Context) error {
	if b.Flush == "inherit" && b.Label != "last" {
		return nil
	}
	return kin.Successor(ctx, b, func(next *Bin) error {
		if next == nil {
			return b.flush(ctx, "last")
		}
		next.push(b.take()...)
		return nil
	})
}

func (r *Rack) fill(ctx context.Context) error {
	for i := range r.Slots {
		d := kin.New[Drill]()
		d.Bit = fmt.Sprint("bit ", i)
		if err := errors.Join(d.Journal.Set(r.Journal.Get()), d.Speed.Set(20), kin.Add(ctx, r, "slot[*]", d)); err != nil {
			return err
		}
	}
	if r.Broken {
		return base.ErrWorn
	}
	return nil
}
