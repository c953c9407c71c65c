package parts

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/boundary/contract/base"
)

func (d *Drill) run(ctx context.Context, c base.Command) (string, error) {
	switch c.Do {
	case "fields":
		return fmt.Sprintln(d.Label, d.Bit, d.Serial, d.Key, d.Addr, d.Blades, d.Mode, d.Speed.Get(), d.Level.Get(), d.Gain.Get()), nil
	case "gain":
		return fmt.Sprint(d.Gain.Get()), nil
	case "links":
		var titles []string
		for _, list := range []kin.Snapshot[*base.Journal]{d.Others.Get(), d.Notes.Get()} {
			for j := range list.All() {
				titles = append(titles, j.Title)
			}
		}
		if j, held := d.Spare.Acquire(); held != nil {
			defer held.Release()
			titles = append(titles, fmt.Sprint(j.Title, "/", j.Page.Get()))
		}
		return fmt.Sprint(titles), nil
	case "link":
		return "", d.Spare.Set(c.With)
	case "drill":
		return "", errors.Join(d.Holes.Update(func(n int) int { return n + 1 }), d.Gain.Set(50))
	case "jam":
		d.Jammed.Emit(3)
	case "by name":
		err := kin.Set(c.With, "page", 12)
		lines, e := kin.Get[int](c.With, "lines")
		return fmt.Sprint(lines, c.With.Page.Get()), errors.Join(err, e)
	case "call":
		out, err := kin.Call(ctx, c.With, c.Text, "by name")
		return fmt.Sprint(out), err
	case "greet":
		return base.Greet.Send(ctx, &d.Tool, c.Text)
	case "ask":
		return base.Ask.Send(ctx, c.With, c.Text)
	case "ask briefly":
		ctx, cancel := context.WithTimeout(ctx, time.Millisecond)
		defer cancel()
		return base.Ask.Send(ctx, c.With, c.Text)
	case "ask and wrap":
		_, err := base.Ask.Send(ctx, c.With, c.Text)
		return "", fmt.Errorf("asking: %w", err)
	case "fail":
		return "", fmt.Errorf("drilling: %w", errors.Join(base.ErrWorn, &base.QuotaError{Limit: 1<<64 - 1}))
	case "eof":
		return "", io.EOF
	case "wait":
		if _, err := base.Ask.Send(ctx, c.With, "waiting"); err != nil {
			return "", err
		}
		<-ctx.Done()
		return "", ctx.Err()
	case "keep":
		d.kept = c.With
		d.kept.Retain()
	case "let go":
		d.kept.Release()
	case "log":
		kin.Logger(d).WithGroup("hole").Warn("deep", "mm", uint64(1<<64-1), "wet", true)
	default:
		return d.misbehave(ctx, c)
	}
	return "", nil
}

var (
	hoard [][]byte
	held  sync.Mutex
)

// misbehave does what only a module is kept from.
func (d *Drill) misbehave(ctx context.Context, c base.Command) (string, error) {
	switch c.Do {
	case "spin":
		for {
			d.depth++
		}
	case "hoard":
		for {
			hoard = append(hoard, make([]byte, 8<<20))
		}
	case "deadlock":
		held.Lock()
		defer held.Unlock()
		return base.Run.Send(ctx, &d.Tool, c)
	case "nap":
		time.Sleep(time.Duration(len(c.Text)) * 10 * time.Millisecond)
		return c.Text, nil
	case "tangle": // the first goroutine to call back in is the first to return
		var naps sync.WaitGroup
		got := make([]string, 2)
		for i, text := range []string{"z", "zzzzzzzzzz"} {
			naps.Go(func() {
				time.Sleep(time.Duration(i) * time.Millisecond)
				got[i], _ = base.Run.Send(ctx, &d.Tool, base.Command{Do: "nap", Text: text})
			})
		}
		naps.Wait()
		return fmt.Sprint(got), nil
	case "exit":
		os.Exit(7)
	case "panic":
		panic(c.Text)
	case "go":
		kin.Go(d, func(context.Context) error { return nil })
	case "new":
		kin.New[base.Journal]()
	case "remove":
		return "", kin.Remove(ctx, d)
	case "wrap":
		_, err := base.Greet.Replace(d, func(*base.Tool, context.Context, string) (string, error) { return "", nil })
		return "", err
	case "release":
		c.With.Release()
	case "pry":
		return kin.Get[string](c.With, "token")
	case "token":
		return c.With.Token, nil
	case "climb":
		return "", kin.Set(kin.Root(d), "type", "x")
	case "read":
		text, err := os.ReadFile(c.Text)
		return string(text), err
	}
	return "", nil
}
