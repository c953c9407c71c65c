package config_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
)

// A Courier delivers messages.
type Courier struct {
	kin.Object
	queue   chan string
	deliver func(context.Context, string) error
}

func (c *Courier) run(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err() // no failure
		case message, open := <-c.queue:
			if !open {
				return errors.New("its queue is closed") // failed
			}
			kin.Degrade(c, c.deliver(ctx, message)) // degraded, or with nil ok again
		}
	}
}

func init() {
	kin.Define("courier", func(c *kin.Def[Courier]) {
		c.OnRealize(func(c *Courier, _ context.Context) error {
			kin.Go(c, c.run)
			return nil
		})
	})
}

func ExampleManager_Supervise() {
	ctx, root := context.Background(), kin.NewRoot()
	defer root.Release()
	kin.Provide(root, slog.New(slog.DiscardHandler))
	manager := config.New(root, config.Options{})
	events := make(chan string, 10)
	defer kin.Watch(root, kin.HealthChanged|kin.Added, func(e kin.Event) {
		events <- fmt.Sprint(e.Path, " ", e.Health.Condition)
	})()
	deliver := func(context.Context, string) error { return errors.New("nobody is home") }

	newCourier := func() *Courier {
		c := kin.New[Courier]()
		c.queue, c.deliver = make(chan string), deliver
		return c
	}
	courier := newCourier()
	manager.Supervise(courier, func() (kin.Instance, error) { return newCourier(), nil })
	if err := kin.Add(ctx, root, "courier", courier); err != nil {
		log.Fatal(err)
	}

	courier.queue <- "hello"
	close(courier.queue)
	for range 4 {
		fmt.Println(<-events)
	}
	// Output:
	// /courier ok
	// /courier degraded
	// /courier failed
	// /courier ok
}
