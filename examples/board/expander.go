package main

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/kin/kin"
	"github.com/kin/kin/device"
)

const lastSlot = 15

// An Expander is a bridge to a bus of cards. Word N of its window is the card in
// slot N. Word 0 reads as the number of a slot whose card the host wants back, or
// as 0, and the guest writes that number there when it has finished with the card.
type Expander struct {
	MMIO
	Cards CardBus `kin:"cards"`
}

// A CardBus has the slots 1 to 15.
type CardBus struct {
	kin.Bus
	slots device.Space
}

// A Card remembers one word.
type Card struct {
	kin.Device
	Slot   kin.Var[uint32] `kin:"slot,fixed" range:"0..15" doc:"0 takes the first that is free"`
	Wanted kin.Var[bool]   `kin:"wanted,readonly" state:"" doc:"the guest has been asked to give it up"`
	word   atomic.Uint32   `state:""`
}

func init() {
	kin.Define("expander", func(c *kin.Def[Expander]) {
		c.Doc("a bridge to 15 slots for cards")
		c.Default("size", "64")
		kin.Implement(c, read, (*Expander).read)
		kin.Implement(c, write, (*Expander).write)
	})
	kin.Define("card-bus", func(c *kin.Def[CardBus]) {
		c.Doc("slots, from which a card goes only when the guest agrees")
		device.OnPlug(c, (*CardBus).plug)
		device.OnUnplugRequest(c, (*CardBus).askGuest)
	})
	kin.Define("card", func(c *kin.Def[Card]) {
		c.Doc("remembers one word")
		c.UserCreatable()
		device.Fits(c, "card-bus")
		device.OnReset(c, device.Enter, (*Card).reset)
	})
}

func (b *CardBus) plug(_ context.Context, d *kin.Object) error {
	card, ok := kin.As[*Card](d)
	if !ok {
		return errors.New("it takes only cards")
	}
	if slot := card.Slot.Get(); slot != 0 {
		return b.slots.Claim(card, uint64(slot), 1)
	}
	slot, err := b.slots.Assign(card, 1, lastSlot, 1)
	if err != nil {
		return err
	}
	return card.Slot.Set(uint32(slot))
}

func (b *CardBus) askGuest(_ context.Context, d *kin.Object) error {
	card, _ := kin.As[*Card](d)
	if card.Wanted.Get() {
		return errors.New("the guest has been asked already")
	}
	return card.Wanted.Set(true)
}

// eject is the guest's answer.
func (b *CardBus) eject(ctx context.Context, slot uint32) error {
	return b.use(ctx, slot, func(card *Card) error {
		if !card.Wanted.Get() {
			return nil
		}
		return device.Unplug(ctx, card)
	})
}

// wanted returns the first slot that the guest has been asked for, or 0.
func (b *CardBus) wanted() uint32 {
	for _, w := range b.slots.Windows() {
		if card, _ := kin.As[*Card](w.Device); card.Wanted.Get() {
			return uint32(w.Addr)
		}
	}
	return 0
}

func (b *CardBus) use(ctx context.Context, slot uint32, f func(*Card) error) error {
	return b.slots.Use(ctx, uint64(slot), 1, func(d *kin.Object, _ uint64) error {
		card, _ := kin.As[*Card](d)
		return f(card)
	})
}

func (e *Expander) read(ctx context.Context, a Access) (word uint32, err error) {
	if a.Addr < 4 {
		return e.Cards.wanted(), nil
	}
	err = e.Cards.use(ctx, a.Addr/4, func(card *Card) error {
		word = card.word.Load()
		return nil
	})
	return word, err
}

func (e *Expander) write(ctx context.Context, a Access) (kin.Void, error) {
	if a.Addr < 4 {
		return kin.Void{}, e.Cards.eject(ctx, a.Value)
	}
	return kin.Void{}, e.Cards.use(ctx, a.Addr/4, func(card *Card) error {
		card.word.Store(a.Value)
		return nil
	})
}

func (c *Card) reset(context.Context) error {
	c.word.Store(0)
	return c.Wanted.Set(false)
}
