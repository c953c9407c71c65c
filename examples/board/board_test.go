package main

import (
	"context"
	"encoding/binary"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kin/kin"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"board": main}) }

func Example() {
	if err := demo(context.Background()); err != nil {
		panic(err)
	}
	// Output:
	// Hello from RV32IM
	// 1! = 1
	// 2! = 2
	// 3! = 6
	// 4! = 24
	// 5! = 120
	// halted at 0x68
	//
	// board (board)
	//   bus (system-bus)
	//   cpu (rv32im)
	//   ram (ram)
	//   uart (uart)
	//     chardev (chardev-stdout)
	//   timer (timer)
}

// TestModels runs one multiplication on each variant of the CPU.
func TestModels(t *testing.T) {
	program, _ := binary.Append(nil, binary.LittleEndian, []uint32{0x032989b3, 0x00100073}) // mul, ebreak
	for model, want := range map[string]string{"rv32i": "faulted", "rv32im": "halted"} {
		root, bus, ram := kin.NewRoot(), kin.New[SystemBus](), kin.New[RAM]()
		kin.Provide(root, slog.New(slog.DiscardHandler))
		o, err := kin.NewByName(model)
		if err != nil {
			t.Fatal(err)
		}
		cpu, _ := kin.As[*CPU](o)
		err = errors.Join(ram.Base.Set(new(uint32)), ram.ParentBus.Set(bus), cpu.ParentBus.Set(bus),
			kin.Add(t.Context(), root, "bus", bus), kin.Add(t.Context(), root, "ram", ram))
		ram.load(program)
		if err = errors.Join(err, kin.Add(t.Context(), root, "cpu", cpu)); err != nil {
			t.Fatal(err)
		}
		for status := range cpu.Status.Values(t.Context()) {
			if status != "running" {
				break
			}
		}
		if got := cpu.Status.Get(); got != want {
			t.Errorf("%s is %s, want %s", model, got, want)
		}
		if err := kin.Close(t.Context(), root); err != nil {
			t.Error(err)
		}
	}
}

func TestFirmwareTooLarge(t *testing.T) {
	root, board := kin.NewRoot(), kin.New[Board]()
	defer kin.Close(t.Context(), root)
	board.Firmware = filepath.Join(t.TempDir(), "big.bin")
	if err := os.WriteFile(board.Firmware, make([]byte, 64<<10+1), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := kin.Add(t.Context(), root, "b", board); err == nil || !strings.Contains(err.Error(), "does not fit in 64K") {
		t.Errorf("got %v", err)
	}
}
