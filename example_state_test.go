package kin_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"sync"

	"github.com/kin/kin"
)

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
