package parts

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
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
	case "turn":
		d.Turns.Add(3)
	case "log":
		kin.Logger(d).WithGroup("hole").Warn("deep", "mm", uint64(1<<64-1), "wet", true)
	default:
		return d.explore(ctx, c)
	}
	return "", nil
}

var (
	hoard [][]byte
	held  sync.Mutex
)

// explore uses the tree, and the parts of kin that only the real object can answer for.
func (d *Drill) explore(ctx context.Context, c base.Command) (string, error) {
	switch c.Do {
	case "family":
		return fmt.Sprint(kin.Path(kin.Parent(d)), " ", kin.NumChildren(d), " ", names(kin.ChildrenOf(d)), " ",
			names(slices.Collect(kin.Walk(d))), " ", kin.ChildOf(d, "notes[n]") != nil, " ", kin.ChildOf(d, "none") != nil), nil
	case "resolve":
		o, err := kin.Resolve(d, c.Text)
		if err != nil {
			return "", err
		}
		return kin.Name(o) + " in " + kin.Path(kin.Root(d)), nil
	case "know":
		return fmt.Sprint(kin.Is(c.With, c.Text), kin.RespondsTo(d, "echo"), kin.RespondsTo(c.With, "shout"), kin.RetainCount(c.With), kin.Leaving(d)), nil
	case "deadlines":
		deadlines, ok := kin.Service[kin.Deadlines](d)
		return fmt.Sprint(deadlines.Hook, ok), nil
	case "region":
		region, ok := kin.Service[base.Region](d)
		return fmt.Sprint(region, " ", ok), nil
	case "writer":
		_, ok := kin.Service[io.Writer](d)
		return fmt.Sprint(ok), nil
	case "add property":
		return "", kin.AddProperty(d, kin.Stored[int]("extra"))
	case "set gain":
		gain, _ := strconv.ParseInt(c.Text, 10, 64)
		err := d.Gain.Set(gain)
		return fmt.Sprint(d.Gain.Get()), err
	case "wear":
		d.Uses.Add(2)
		d.Heat.Set(10)
		d.Heat.Add(-13)
		return fmt.Sprint(d.Uses.Get(), d.Heat.Get()), nil
	case "reads":
		return fmt.Sprint(c.With.Reads.Get()), nil
	case "count a read":
		c.With.Reads.Add(1)
	case "next":
		return c.With.Next.Get().Title, nil
	case "copies":
		return fmt.Sprint(c.With.Copies.Get().Len()), nil
	case "use next":
		return "", c.With.Next.Use(ctx, func(j *base.Journal) error { return write(ctx, j, c.Text) })
	case "use copies":
		return "", c.With.Copies.UseEach(ctx, func(j *base.Journal) error { return write(ctx, j, c.Text) })
	case "turn page":
		return "", c.With.Page.Update(func(n int) int { return n + 1 })
	case "batch":
		var err error
		kin.Batch(d, func() { err = errors.Join(d.Gain.Set(2), d.Gain.Set(3)) })
		return "", err
	case "deepen":
		d.depth++
		kin.Changed(d, "depth")
	case "degrade":
		kin.Degrade(d, base.ErrWorn)
		h := kin.HealthOf(d)
		return fmt.Sprint(h.Condition, " ", errors.Is(h.Cause, base.ErrWorn), " ", len(kin.Unhealthy(d))), nil
	case "draining":
		var paths []string
		for _, s := range kin.Draining(d) {
			paths = append(paths, kin.Path(s.Object))
		}
		return fmt.Sprint(paths), nil
	case "recover":
		kin.Degrade(d, nil)
	case "break":
		kin.Every(d, time.Millisecond, func(context.Context) error { return base.ErrWorn })
	case "use":
		return "", d.Spare.Use(ctx, func(j *base.Journal) error { return write(ctx, j, c.Text) })
	case "use each":
		return "", d.Others.UseEach(ctx, func(j *base.Journal) error { return write(ctx, j, c.Text) })
	case "use last":
		last := func(items kin.Snapshot[*base.Journal]) int { return items.Len() - 1 }
		return "", d.Others.UseOne(ctx, last, func(j *base.Journal) error { return write(ctx, j, c.Text) })
	default:
		return d.misbehave(ctx, c)
	}
	return "", nil
}

func write(ctx context.Context, j *base.Journal, line string) error {
	_, err := base.Write.Send(ctx, j, line)
	return err
}

func names(objects []*kin.Object) (list []string) {
	for _, o := range objects {
		list = append(list, kin.Name(o))
	}
	return list
}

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
	case "hang":
		time.Sleep(time.Hour)
	case "print":
		fmt.Println(c.Text)
	case "surroundings":
		return fmt.Sprint(os.Args[1:], os.Environ()), nil
	case "exit":
		fmt.Fprint(os.Stderr, c.Text)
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
		return kin.Path(kin.Parent(kin.Parent(d))), nil
	case "read":
		text, err := os.ReadFile(c.Text)
		return string(text), err
	}
	return "", nil
}
