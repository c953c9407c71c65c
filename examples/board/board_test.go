package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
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

// TestApplyUnderTraffic replaces the board, and so its bus, while the CPU writes to a UART that stays.
func TestApplyUnderTraffic(t *testing.T) {
	start := []uint32{
		0x10002483, // wait: lw s1, 256(zero) # where to write, once the test says so
		0xfe048ee3, // beqz s1, wait
		0x00048023, // send: sb zero, 0(s1)
	}
	t.Run("without a break", func(t *testing.T) {
		applyUnderTraffic(t, 10, append(start, 0xffdff06f)) // j send
	})
	t.Run("at each interrupt", func(t *testing.T) {
		applyUnderTraffic(t, 200, append(start,
			0x10001437, // lui s0, 0x10001 # the timer
			0x00042223, // sw zero, 4(s0) # an alarm at once
			0x10500073, // wfi
			0xff1ff06f, // j send
		))
	})
}

func applyUnderTraffic(t *testing.T, applies int, code []uint32) {
	tree, dir := kintest.NewTree(t), t.TempDir()
	program, _ := binary.Append(nil, binary.LittleEndian, code)
	m := config.New(tree.Root, config.Options{})
	apply := func(n int) *Board {
		image := filepath.Join(dir, strconv.Itoa(n))
		doc, err := config.Parse("board.yaml", fmt.Appendf(nil, "kin: 1\nobjects:\n  b: {type: board, firmware: %q}\n", image))
		if err = errors.Join(err, os.WriteFile(image, program, 0o600)); err == nil {
			_, err = m.Apply(t.Context(), doc)
		}
		if err != nil {
			t.Fatal(err)
		}
		board, _ := kin.As[*Board](kin.ChildOf(kin.ChildOf(tree.Root, "objects"), "b"))
		return board
	}
	board, uart := apply(0), kin.New[UART]()
	if err := device.Plug(t.Context(), tree.Root, "extra", uart); err != nil {
		t.Fatal(err)
	}
	if _, err := write.Send(t.Context(), &board.Bus.Object, Access{Addr: 256, Size: 4, Value: firstFree}); err != nil {
		t.Fatal(err)
	}
	for n := 1; n <= applies; n++ {
		deadline := time.Now().Add(time.Minute)
		for sent := uart.Sent.Get(); uart.Sent.Get() < sent+2; time.Sleep(100 * time.Microsecond) {
			if status := board.CPU.Status.Get(); status != "running" || time.Now().After(deadline) {
				t.Fatalf("after %d applies the CPU is %s, and sends nothing", n-1, status)
			}
		}
		board = apply(n)
	}
}

// TestLoadMovesTheDevicesOfADocument saves a UART that came second, and loads it where it comes first.
func TestLoadMovesTheDevicesOfADocument(t *testing.T) {
	run := func(documents ...string) *kin.Object {
		root := kintest.NewTree(t).Root
		m := config.New(root, config.Options{})
		for _, devices := range documents {
			doc, err := config.Parse("board.yaml", fmt.Appendf(nil, `{kin: 1, objects: {
				mute: {type: chardev-file, path: %q}, b: {type: board, chardev: mute}, %s}}`, os.DevNull, devices))
			if err == nil {
				_, err = m.Apply(t.Context(), doc)
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		return root
	}
	const gone, kept = "gone: {type: uart, parent_bus: b/bus}, ", "kept: {type: uart, parent_bus: b/bus}"
	var file bytes.Buffer
	from, to := run(gone+kept, kept), run(kept)
	if err := errors.Join(kin.SaveState(t.Context(), from, &file), kin.LoadState(t.Context(), to, &file)); err != nil {
		t.Fatal(err)
	}
	bus, _ := kin.Resolve(to, "b/bus")
	for addr, want := range map[uint32]error{firstFree: device.ErrUnmapped, firstFree + 4096: nil} {
		if _, err := read.Send(t.Context(), bus, Access{Addr: addr, Size: 4}); !errors.Is(err, want) {
			t.Errorf("at %#x: got %v, want %v", addr, err, want)
		}
	}
}
