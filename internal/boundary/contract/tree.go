package contract

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/boundary/contract/base"
)

func family(f *Fixture) {
	tool := f.New("drill", nil)
	box, err := kin.EnsureContainer(f.Context(), f.Root, "shed/box")
	f.Must(err)
	f.Must(kin.Add(f.Context(), box, "d", tool))
	f.AddJournal(f.AddJournal(tool, "notes[n]"), "inner")
	f.AddJournal(tool, "loose")
	f.Gives(tool, "family", "", "/shed/box 2 [notes[n] loose] [d notes[n] inner loose] true false")
	f.Gives(tool, "resolve", "/shed", "shed in /", Sandboxed)
	f.Gives(tool, "climb", "", "/shed", Sandboxed)
}

func othersLinks(f *Fixture) {
	tool, next := f.Add("drill", nil), f.AddJournal(f.Root, "next")
	f.Must(errors.Join(f.Journal.Next.Set(next), f.Journal.Copies.Set(next)))
	f.Gives(tool, "next", "", "next", Sandboxed)
	f.Gives(tool, "copies", "", "1", Sandboxed)
	f.Gives(tool, "use next", "one", "", Sandboxed)
	f.Gives(tool, "use copies", "each", "", Sandboxed)
	f.Equal(len(next.Take()) == 2, f.way != Sandboxed)
}

// parentLink adds a parent and its child together, which without the link would start the child first.
func parentLink(f *Fixture) {
	book := kin.New[base.Journal]()
	book.Title = "book"
	mark, err := kin.NewByName("bookmark")
	f.Must(err)
	f.Must(errors.Join(kin.Add(f.Context(), book, "mark", mark), kin.Add(f.Context(), f.Root, "book", book)))
	f.Must(kin.Remove(f.Context(), book))
	f.Equal(book.Take(), []string{"put in book, realized", "taken from book, realized"})

	stray, err := kin.NewByName("bookmark")
	f.Must(err)
	f.Equal(errors.Is(kin.Add(f.Context(), f.Root, "stray", stray), kin.ErrType), true)
}

func questions(f *Fixture) {
	tool := f.Add("drill", nil)
	f.Gives(tool, "know", "user-creatable", "true true false 2 false")
	f.Gives(tool, "know", "tool", "false true false 2 false")

	held := f.AddJournal(f.Root, "held")
	held.Retain()
	defer held.Release()
	f.Must(kin.Remove(f.Context(), held))
	f.Gives(tool, "draining", "", "[/held]", Sandboxed)
}

func services(f *Fixture) {
	tool := f.Add("drill", nil)
	f.Gives(tool, "region", "", " false")
	f.Gives(tool, "writer", "", "false")
	kin.Provide(f.Root, kin.Deadlines{Hook: time.Minute})
	kin.Provide(f.Root, base.Region("north"))
	kin.Provide(f.Root, io.Discard)
	f.Gives(tool, "deadlines", "", "1m0s true")
	f.Gives(tool, "region", "", "north true", Sandboxed)
	f.Gives(tool, "writer", "", "true", Sandboxed, Process)
}

func ownProperties(f *Fixture) {
	tool := f.Add("drill", nil)
	f.Gives(tool, "add property", "", "", Sandboxed, Process)
	_, err := kin.PropertyOf(tool, "extra")
	f.Equal(err == nil, f.way == Linked)
}

func childrenFromHooks(f *Fixture) {
	rack := f.Add("rack", map[string]any{"slots": 2})
	second, _ := kin.As[*base.Tool](kin.ChildOf(&rack.Object, "slot[1]"))
	f.Equal([]any{kin.StateOf(second), get[string](f, second, "bit"), get[uint64](f, second, "speed")}, []any{kin.Realized, "bit 1", uint64(20)})
	f.Gives(rack, "remove", "slot[1]", "")
	f.Hears("unrealize drill", "clean up drill", "finalize drill")
	f.Equal(kin.NumChildren(rack), 1)

	err := kin.Add(f.Context(), f.Root, "bad", f.New("rack", map[string]any{"slots": 1, "broken": true}))
	f.Equal(errors.Is(err, base.ErrWorn), true)
	f.Hears("realize drill slot[0] at /bad/slot[0], realizing", "unrealize drill", "clean up drill", "finalize drill")
}

func use(f *Fixture) {
	a, b, tool := f.AddJournal(f.Root, "a"), f.AddJournal(f.Root, "b"), f.Add("drill", nil)
	for _, do := range []string{"use", "use last"} {
		_, err := f.Try(tool, do, "")
		f.Equal(errors.Is(err, kin.ErrNoTarget), true)
	}
	f.Gives(tool, "use each", "", "")
	f.Must(errors.Join(kin.Set(tool, "spare", a), kin.Set(tool, "others", []*kin.Object{&a.Object, &b.Object})))
	held := kin.RetainCount(a)
	f.Gives(tool, "use", "one", "")
	f.Gives(tool, "use each", "each", "")
	f.Gives(tool, "use last", "last", "")
	f.Equal([]any{a.Take(), b.Take(), kin.RetainCount(a)}, []any{[]string{"one", "each"}, []string{"each", "last"}, held})
}

// useDuringSwap starts a use while an exclusive target is down. It reaches the successor.
func useDuringSwap(f *Fixture) {
	old, successor := kin.New[base.Ledger](), kin.New[base.Ledger]()
	f.Must(kin.Add(f.Context(), f.Root, "ledger", old))
	tool := f.Add("drill", map[string]any{"spare": old})
	done := make(chan error, 1)
	successor.Answer = func(context.Context, string) (string, error) {
		go func() {
			_, err := f.Try(tool, "use", "waited")
			done <- err
		}()
		time.Sleep(20 * time.Millisecond) // a use that is later than this passes too
		return "", nil
	}
	f.Replace(old, successor)
	f.Must(<-done)
	f.Equal(successor.Take(), []string{"waited"})
}

func lastFlush(f *Fixture) {
	old, successor := f.Add("bin", nil), f.New("bin", nil)
	f.Gives(old, "push", "a", "")
	f.Replace(old, successor)
	f.Gives(successor, "push", "b", "")
	f.Must(kin.Remove(f.Context(), successor))
	f.Hears("last: a b", "pool closed")
}

func timer(f *Fixture) {
	bin := f.Add("bin", map[string]any{"flush": "timer"})
	for _, line := range []string{"a", "b"} {
		f.Gives(bin, "push", line, "")
		f.Hears("tick: " + line)
	}
	f.Must(kin.Remove(f.Context(), bin))
	f.Hears("pool closed")
}

func goroutine(f *Fixture) {
	bin := f.New("bin", map[string]any{"flush": "goroutine"})
	err := kin.Add(f.Context(), f.Root, "bin", bin)
	if f.way == Sandboxed {
		f.Equal(errors.Is(err, errors.ErrUnsupported) && strings.Contains(err.Error(), "kin.Every"), true)
		return
	}
	f.Must(err)
	f.Hears("started")
	f.Gives(bin, "push", "a", "")
	f.Must(kin.Remove(f.Context(), bin))
	f.Hears("cancelled: a", "pool closed")
}

// lateHandOver pushes to a bin that has been replaced and is still held.
func lateHandOver(f *Fixture) {
	old, successor := f.Add("bin", map[string]any{"flush": "inherit"}), f.New("bin", map[string]any{"flush": "inherit", "label": "last"})
	old.Retain()
	var c kin.Change
	f.Must(c.Replace(old, successor))
	err := c.Commit(f.Context())
	f.Gives(old, "push", "late", "")
	old.Release()
	if f.way == Sandboxed {
		f.Equal(errors.Is(err, errors.ErrUnsupported), true)
		return
	}
	f.Must(errors.Join(err, c.Drain(f.Context()), kin.Remove(f.Context(), successor)))
	f.Hears("last: late", "pool closed")
}

func sharedValue(f *Fixture) {
	old, successor := f.Add("bin", nil), f.New("bin", nil)
	pool := f.Do(old, "pool")
	f.Replace(old, successor)
	f.Equal([]any{f.Do(successor, "pool"), f.Journal.Take()}, []any{pool, []string(nil)})

	elsewhere := NewFixture(f.T)
	f.Equal(elsewhere.Do(elsewhere.Add("bin", nil), "pool") == pool, false)
	f.Must(kin.Remove(f.Context(), successor))
	f.Hears("pool closed")
}

func health(f *Fixture) {
	tool := f.Add("drill", nil)
	f.Gives(tool, "degrade", "", "degraded true 1")
	f.Equal(errors.Is(kin.HealthOf(tool).Cause, base.ErrWorn), true)
	f.Do(tool, "recover")
	f.Equal(kin.HealthOf(tool).Condition, kin.OK)
	f.MayLogErrors = true
	f.Do(tool, "break")
	Eventually(f, "the timer's error has failed it", func() bool { return kin.HealthOf(tool).Condition == kin.Failed })
	f.Equal(errors.Is(kin.HealthOf(tool).Cause, base.ErrWorn), true)
}
