package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/kin/kin"
	"github.com/kin/kin/device"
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

	image     []byte
	poweredOn bool `state:""` // so that a successor leaves the RAM that it inherits alone
}

func init() {
	kin.Define("board", func(c *kin.Def[Board]) {
		c.Doc("a RISC-V computer: RAM at 0, a UART at 0x10000000 and a timer at 0x10001000")
		c.UserCreatable()
		c.Property(kin.Alias[*kin.Object](`chardev doc:"where the UART prints; standard output by default"`, "uart/chardev"))
		c.OnInit((*Board).wire)
		c.OnRealize((*Board).powerOn)
		device.OnReset(c, device.Hold, (*Board).loadFirmware)
		kin.Implement(c, reset, (*Board).reset)
		c.Remote(reset, "reset the board and what is plugged into it, and run the firmware again")
	})
}

// wire only makes links. From them kin works out the order of realizing.
func (b *Board) wire() {
	err := errors.Join(b.CPU.ParentBus.Set(&b.Bus), b.Timer.IRQ.Set(&b.CPU))
	for base, d := range map[uint32]*MMIO{0: &b.RAM.MMIO, 0x1000_0000: &b.UART.MMIO, 0x1000_1000: &b.Timer.MMIO} {
		err = errors.Join(err, d.Base.Set(&base), d.ParentBus.Set(&b.Bus))
	}
	if err != nil {
		panic(err)
	}
}

func (b *Board) powerOn(ctx context.Context) (err error) {
	if b.image, err = b.readFirmware(); err != nil {
		return err
	}
	if !b.poweredOn {
		b.poweredOn = true
		b.RAM.load(b.image)
	}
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

// loadFirmware runs once the RAM has cleared itself.
func (b *Board) loadFirmware(context.Context) error {
	b.RAM.load(b.image)
	return nil
}

func (b *Board) reset(ctx context.Context, _ kin.Void) (kin.Void, error) {
	return kin.Void{}, device.Reset(ctx, b)
}
