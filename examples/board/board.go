package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/kin/kin"
)

// A reset has two phases, so that nothing runs against a device that is still
// to be reset. Any class can take part by adopting the interface.
var (
	hold   = kin.NewMethod[kin.Object, kin.Void, kin.Void]("hold")
	resume = kin.NewMethod[kin.Object, kin.Void, kin.Void]("resume")

	resettable = kin.DefineInterface("resettable", func(c *kin.Def[kin.Object]) {
		c.Doc("what a reset of the board reaches")
		c.Require(hold)
		c.Optional(resume)
	})
)

var reset = kin.NewMethod[Board, kin.Void, kin.Void]("reset")

// A Board holds its parts by value, so it is one allocation.
type Board struct {
	kin.Object
	Firmware string `kin:"firmware" doc:"a raw RV32 image to run at address 0, in place of the built-in one"`

	Bus   SystemBus `kin:"bus"`
	CPU   CPU       `kin:"cpu" class:"rv32im"`
	RAM   RAM       `kin:"ram"`
	UART  UART      `kin:"uart"`
	Timer Timer     `kin:"timer"`

	image []byte
}

func init() {
	kin.Define("board", func(c *kin.Def[Board]) {
		c.Doc("a RISC-V computer: RAM at 0, a UART at 0x10000000 and a timer at 0x10001000")
		c.UserCreatable()
		c.Property(kin.Alias[*kin.Object](`chardev doc:"where the UART prints; standard output by default"`, "uart/chardev"))
		c.OnInit((*Board).wire)
		c.OnRealize((*Board).powerOn)
		kin.Implement(c, reset, (*Board).reset)
		c.Remote(reset, "reset the whole tree, and run the firmware again")
	})
}

// wire only makes links. From them kin works out the order of realizing.
func (b *Board) wire() {
	b.UART.Base, b.Timer.Base = 0x1000_0000, 0x1000_1000
	for _, d := range []*kin.Device{&b.RAM.Device, &b.UART.Device, &b.Timer.Device, &b.CPU.Device} {
		if err := d.ParentBus.Set(&b.Bus); err != nil {
			panic(err)
		}
	}
	b.Timer.Expired.Connect(b.CPU.interrupt)
}

func (b *Board) powerOn(ctx context.Context) (err error) {
	if b.image, err = b.readFirmware(); err != nil {
		return err
	}
	b.RAM.load(b.image)
	if b.UART.Chardev.Get() == nil {
		return kin.Add(ctx, &b.UART, "chardev", kin.New[Stdout]())
	}
	return nil
}

func (b *Board) readFirmware() ([]byte, error) {
	if b.Firmware == "" {
		return binary.Append(nil, binary.LittleEndian, firmware)
	}
	f, err := os.Open(b.Firmware)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	image, err := io.ReadAll(io.LimitReader(f, int64(b.RAM.Size)+1))
	if len(image) > int(b.RAM.Size) {
		return nil, fmt.Errorf("%s does not fit in %v of RAM", b.Firmware, b.RAM.Size)
	}
	return image, err
}

func (b *Board) reset(ctx context.Context, _ kin.Void) (kin.Void, error) {
	err := b.broadcast(ctx, hold)
	b.RAM.load(b.image)
	return kin.Void{}, errors.Join(err, b.broadcast(ctx, resume))
}

// broadcast sends a phase of the reset to the board's whole tree, CPU first, and
// to the devices that were plugged into its bus from elsewhere.
func (b *Board) broadcast(ctx context.Context, phase *kin.Method[kin.Object, kin.Void, kin.Void]) (err error) {
	objects := slices.Collect(kin.Walk(b))
	for device := range kin.Holders(&b.Bus) {
		if kin.Parent(device) != &b.Object {
			objects = slices.AppendSeq(objects, kin.Walk(device))
		}
	}
	for _, o := range objects {
		if o.Class().Is(resettable) && kin.RespondsTo(o, phase.Name()) {
			_, failure := phase.Send(ctx, o, kin.Void{})
			err = errors.Join(err, failure)
		}
	}
	return err
}
