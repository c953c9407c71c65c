package contract

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/kin/kin"
	"github.com/kin/kin/inspect"
	"github.com/kin/kin/internal/boundary/contract/base"
)

// resultWithError has (3, io.EOF) go from the host to the tool and back.
func resultWithError(f *Fixture) {
	n, err := base.Count.Send(f.Context(), f.Add("drill", nil), f.Journal)
	f.Equal([]any{n, err}, []any{3, io.EOF})
}

func refusedSet(f *Fixture) {
	drill, err := kin.Lookup("drill")
	f.Must(err)
	picky, err := kin.Subclass(drill, "picky-drill", func(c *kin.Def[base.Tool]) {
		kin.Validate(c, "gain", func(gain int64) error {
			if gain == 9 {
				return base.ErrWorn
			}
			return nil
		})
	})
	f.Must(err)
	tool := f.Add("picky-drill", nil)
	f.Gives(tool, "set gain", "8", "8")
	gain, err := f.Try(tool, "set gain", "9")
	f.Equal([]any{gain, errors.Is(err, base.ErrWorn)}, []any{"8", true})
	gain, err = f.Try(tool, "set gain", "101")
	f.Equal([]any{gain, fmt.Sprint(err)}, []any{"8", tool.Gain.Set(101).Error()})
	f.Must(kin.Remove(f.Context(), tool))
	Eventually(f, "the subclass can go", func() bool { return picky.Dispose() == nil })
}

func atomicUpdate(f *Fixture) {
	tool := f.Add("drill", nil)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for range 50 {
				_, err := f.Try(tool, "turn page", "")
				f.Equal(err, nil)
			}
		})
		wg.Go(func() {
			for range 200 {
				f.Equal(f.Journal.Page.Update(func(n int) int { return n + 1 }), nil)
			}
		})
	}
	wg.Wait()
	f.Equal(f.Journal.Page.Get(), 1000)
}

func batch(f *Fixture) {
	tool := f.Add("drill", nil)
	var seen []int64
	tool.Gain.Observe(func(_, now int64) { seen = append(seen, now) })
	f.Do(tool, "batch")
	f.Equal(seen, []int64{3})
	kin.Batch(tool, func() { // readers see a value before observers do
		f.Must(tool.Gain.Set(4))
		f.Gives(tool, "gain", "", "4")
	})
}

func changed(f *Fixture) {
	tool := f.Add("drill", nil)
	var seen []any
	_, err := kin.Observe(tool, "depth", func(_, now any) { seen = append(seen, fmt.Sprint(now)) })
	f.Must(err)
	f.Do(tool, "deepen")
	f.Equal(seen, []any{"1"})
}

func typeInfo(f *Fixture) {
	c, err := kin.Lookup("drill")
	f.Must(err)
	swap, _ := c.Method("swap")
	encoding := inspect.MethodEncoding(swap.Selector)
	f.Equal([]string{encoding.Result.String(), encoding.Args[2].Type.String()}, []string{`@"journal"`, `@"journal"`})
	spare, err := c.Property("spare")
	f.Must(err)
	f.Equal(inspect.PropertyEncoding(spare).String(), `T@"journal",&,V_Spare`)

	fields := inspect.Fields(c)
	last := fields[len(fields)-1]
	f.Equal([]any{last.Name, last.Class == c, last.TypeName, last.Encoding.String()}, []any{"kept", true, "*base.Journal", `@"journal"`})
	size, align := inspect.Size(c)
	f.Equal(size, (last.Offset+last.Size+align-1)/align*align)
}

// parallelCalls has each of two calls wait for the other. In the sandbox they would take turns.
func parallelCalls(f *Fixture) {
	if f.way == Sandboxed {
		f.Skip("the sandbox takes one call at a time")
	}
	tool, meeting := f.Add("drill", nil), make(chan string)
	f.Journal.Answer = func(ctx context.Context, text string) (heard string, _ error) {
		select {
		case meeting <- text:
		case heard = <-meeting:
		case <-ctx.Done():
		}
		return heard, ctx.Err()
	}
	var wg sync.WaitGroup
	var answers [2]string
	for i := range answers {
		wg.Go(func() { answers[i], _ = f.Try(tool, "ask", "met") })
	}
	wg.Wait()
	f.Equal(answers[0]+answers[1], "met")
}
