package main

import (
	"context"
	"errors"
	"io"

	"github.com/kin/kin"
	"github.com/kin/kin/device"
)

// A UART is a serial port that only sends.
type UART struct {
	MMIO
	Chardev kin.Link[io.Writer] `kin:"chardev" class:"chardev" doc:"where bytes go; may change while running"`
	Sent    kin.Var[uint32]     `kin:"sent,readonly" state:"" doc:"bytes sent since reset"`
}

// A Banner is a driver: a child of the UART that it prints through.
type Banner struct {
	kin.Device
	Provider kin.Link[*UART] `kin:"provider,parent"`
}

func init() {
	kin.Define("uart", func(c *kin.Def[UART]) {
		c.Doc("a serial port: it sends each byte written to it, and reads as the number sent")
		device.OnReset(c, device.Enter, func(u *UART, _ context.Context) error { return u.Sent.Set(0) })
		kin.Implement(c, read, (*UART).read)
		kin.Implement(c, write, (*UART).write)
	})
	kin.Define("banner", func(c *kin.Def[Banner]) {
		c.Doc("announces that a UART has come, and that it is about to go")
		c.UserCreatable()
		c.OnRealize(func(b *Banner, ctx context.Context) error { return b.print(ctx, "[up]\n") })
		c.OnUnrealize(func(b *Banner, ctx context.Context) error { return b.print(ctx, "[down]\n") })
	})
}

func (u *UART) read(context.Context, Access) (uint32, error) { return u.Sent.Get(), nil }

func (u *UART) write(ctx context.Context, a Access) (kin.Void, error) {
	return kin.Void{}, u.send(ctx, []byte{byte(a.Value)})
}

func (u *UART) send(ctx context.Context, p []byte) error {
	err := u.Chardev.Use(ctx, func(w io.Writer) error { // it stays open, even if it is swapped now
		_, err := w.Write(p)
		return err
	})
	if err != nil && !errors.Is(err, kin.ErrNoTarget) { // with no cable, the bytes are just lost
		return err
	}
	return u.Sent.Update(func(n uint32) uint32 { return n + uint32(len(p)) })
}

func (b *Banner) print(ctx context.Context, text string) error {
	return b.Provider.Use(ctx, func(u *UART) error { return u.send(ctx, []byte(text)) })
}
