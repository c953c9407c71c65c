package kin_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"sync"
	"sync/atomic"

	"github.com/kin/kin"
)

type Sink interface{ Push(lines ...string) error }

// An Outbox queues lines, and sends them at the latest when it goes.
type Outbox struct {
	kin.Object
	Server string `kin:"server"`

	mu    sync.Mutex
	queue []string
}

func (o *Outbox) Push(lines ...string) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.queue = append(o.queue, lines...)
	return nil
}

func (o *Outbox) send(context.Context) error {
	fmt.Println(o.Server, "gets", o.queue)
	return nil
}

// A Feed numbers the lines that it passes on.
type Feed struct {
	kin.Object
	To kin.Link[Sink] `kin:"to,required"`

	count *atomic.Int64
}

func (f *Feed) start(context.Context) (err error) {
	f.count, err = kin.Share(f, kin.Path(f), func() (*atomic.Int64, error) { return new(atomic.Int64), nil })
	return err
}

func (f *Feed) write(ctx context.Context, text string) error {
	line := fmt.Sprint(f.count.Add(1), ":", text)
	return f.To.Use(ctx, func(s Sink) error { return s.Push(line) })
}

func init() {
	kin.Define("outbox", func(c *kin.Def[Outbox]) {
		c.OnDrained(func(o *Outbox, ctx context.Context) error {
			return kin.Successor(ctx, o, func(next *Outbox) error {
				if next == nil {
					return o.send(ctx) // ctx has the deadline
				}
				return next.Push(o.queue...)
			})
		})
	})
	kin.Define[Alarm]("alarm", nil)
	kin.Define("feed", func(c *kin.Def[Feed]) { c.OnRealize((*Feed).start) })
}

// Nothing is lost when a feed and its outbox are both replaced.
func ExampleSuccessor() {
	ctx, root := context.Background(), kin.NewRoot()
	outbox, feed := kin.New[Outbox](), kin.New[Feed]()
	if err := errors.Join(kin.Add(ctx, root, "outbox", outbox), feed.To.Set(outbox), kin.Add(ctx, root, "feed", feed), feed.write(ctx, "a")); err != nil {
		log.Fatal(err)
	}

	nextOutbox, nextFeed := kin.New[Outbox](), kin.New[Feed]()
	nextOutbox.Server = "example.org"
	var c kin.Change
	defer c.Discard()
	if err := errors.Join(c.Replace(outbox, nextOutbox), c.Replace(feed, nextFeed), c.Set(nextFeed, "to", "/outbox"), c.Commit(ctx)); err != nil {
		log.Fatal(err)
	}

	if err := errors.Join(nextFeed.write(ctx, "b"), kin.Close(ctx, root)); err != nil {
		log.Fatal(err)
	}
	// Output: example.org gets [1:a 2:b]
}

type Band struct {
	Low  int `kin:"low"`
	High int `kin:"high"`
}

type Alarm struct {
	kin.Object
	Band kin.Var[Band] `kin:"band,merge"`
}

func (a *Alarm) rings(reading int) bool {
	band := a.Band.Get() // both from one moment
	return reading < band.Low || reading > band.High
}

// Values that must change together are one Var of a struct.
func ExampleVar_together() {
	a := kin.New[Alarm]()
	defer a.Release()
	if err := a.Band.Set(Band{Low: 10, High: 20}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(a.rings(15), a.rings(25))
	// Output: false true
}

type Turnstile struct {
	kin.Object
	Entries kin.Counter `kin:"entries" state:""`

	mu     sync.Mutex
	byCard map[string]int `state:""`
	credit int64          `state:"cents" default:"100"`
}

func (t *Turnstile) enter(card string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.Entries.Add(1)
	t.byCard[card]++
}

func init() {
	kin.Define("turnstile", func(c *kin.Def[Turnstile]) {
		c.OnRealize(func(t *Turnstile, _ context.Context) error {
			t.byCard = map[string]int{}
			return nil
		})
		kin.ConvertState(c, "euros", func(t *Turnstile, euros int32) error {
			t.credit = 100 * int64(euros)
			return nil
		})
	})
}

func ExampleSaveState() {
	ctx, root, old := context.Background(), kin.NewRoot(), kin.New[Turnstile]()
	defer kin.Close(ctx, root)
	if err := kin.Add(ctx, root, "gate", old); err != nil {
		log.Fatal(err)
	}
	old.enter("ann")

	var file bytes.Buffer
	if err := kin.SaveState(ctx, root, &file); err != nil {
		log.Fatal(err)
	}
	old.enter("bob")

	var c kin.Change
	defer c.Discard()
	next := kin.New[Turnstile]()
	if err := c.Replace(old, next); err != nil {
		log.Fatal(err)
	}
	if err := c.Commit(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Println(next.Entries.Get(), next.byCard)

	if err := kin.LoadState(ctx, root, &file); err != nil {
		log.Fatal(err)
	}
	fmt.Println(next.Entries.Get(), next.byCard)
	// Output:
	// 2 map[ann:1 bob:1]
	// 1 map[ann:1]
}
