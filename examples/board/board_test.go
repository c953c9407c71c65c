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
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kin/kin"
	"github.com/kin/kin/device"
	"github.com/kin/kin/kintest"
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

// TestReplacement swaps the board in mid-program, under a device that was plugged in.
func TestReplacement(t *testing.T) {
	tree := kintest.NewTree(t)
	path := filepath.Join(t.TempDir(), "console")
	kintest.Add[File](tree, "console", kintest.Props{"path": path})
	board := kintest.Add[Board](tree, "b", kintest.Props{"chardev": "/console"})
	uart := kin.New[UART]()
	if err := device.Plug(t.Context(), tree.Root, "extra", uart); err != nil {
		t.Fatal(err)
	}
	for deadline := time.Now().Add(time.Minute); board.CPU.Status.Get() == "running" && time.Now().Before(deadline); {
		time.Sleep(20 * time.Millisecond)
		next := kin.New[Board]()
		var change kin.Change
		err := errors.Join(change.Replace(board, next), kin.Set(next, "chardev", "/console"), change.Commit(t.Context()))
		if err != nil {
			t.Fatal(err)
		}
		board = next
	}
	if got, err := os.ReadFile(path); string(got) != output {
		t.Errorf("it printed %q, %v", got, err)
	}
	if _, err := write.Send(t.Context(), &board.Bus.Object, Access{Addr: firstFree, Size: 1}); err != nil || uart.Sent.Get() != 1 {
		t.Errorf("the extra UART has sent %d bytes: %v", uart.Sent.Get(), err)
	}
}
