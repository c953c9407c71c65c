// Package board_test checks the example board's CPU against clang.
package board_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kin/kin/internal/hosttest"
	"github.com/kin/kin/qmp"
)

func assemble(t *testing.T, source string) []byte {
	t.Helper()
	object := filepath.Join(t.TempDir(), "a.o")
	cmd := exec.Command("clang", "-target", "riscv32", "-march=rv32im", "-mno-relax", "-c", "-o", object, "-x", "assembler", "-")
	cmd.Stdin = strings.NewReader(source)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("clang: %v\n%s", err, out)
	}
	f, err := elf.Open(object)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	text, err := f.Section(".text").Data()
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestFirmwareMatchesItsComments(t *testing.T) {
	file, err := os.ReadFile("../../examples/board/firmware.go")
	if err != nil {
		t.Fatal(err)
	}
	_, list, _ := strings.Cut(string(file), "[]uint32{")
	var source string
	var words []byte
	for line := range strings.Lines(list) {
		code, comment, _ := strings.Cut(line, "//")
		source += comment
		for _, literal := range regexp.MustCompile(`0x\w+`).FindAllString(code, -1) {
			word, _ := strconv.ParseUint(literal, 0, 32)
			words = binary.LittleEndian.AppendUint32(words, uint32(word))
		}
	}
	if want := assemble(t, source); len(words) == 0 || !bytes.Equal(words, want) {
		t.Errorf("the words are\n%x\nand their comments assemble to\n%x", words, want)
	}
}

func truth(b bool) int32 {
	if b {
		return 1
	}
	return 0
}

func orIfZero(b, fallback int32, f func() int32) int32 {
	if b == 0 {
		return fallback
	}
	return f()
}

// operations gives what the RISC-V manual says each snippet leaves in a2, from
// a0 and a1.
var operations = map[string]func(a, b int32) int32{
	"add a2, a0, a1":    func(a, b int32) int32 { return a + b },
	"sub a2, a0, a1":    func(a, b int32) int32 { return a - b },
	"sll a2, a0, a1":    func(a, b int32) int32 { return a << (b & 31) },
	"srl a2, a0, a1":    func(a, b int32) int32 { return int32(uint32(a) >> (b & 31)) },
	"sra a2, a0, a1":    func(a, b int32) int32 { return a >> (b & 31) },
	"slt a2, a0, a1":    func(a, b int32) int32 { return truth(a < b) },
	"sltu a2, a0, a1":   func(a, b int32) int32 { return truth(uint32(a) < uint32(b)) },
	"xor a2, a0, a1":    func(a, b int32) int32 { return a ^ b },
	"or a2, a0, a1":     func(a, b int32) int32 { return a | b },
	"and a2, a0, a1":    func(a, b int32) int32 { return a & b },
	"mul a2, a0, a1":    func(a, b int32) int32 { return a * b },
	"mulh a2, a0, a1":   func(a, b int32) int32 { return int32(int64(a) * int64(b) >> 32) },
	"mulhsu a2, a0, a1": func(a, b int32) int32 { return int32(int64(a) * int64(uint32(b)) >> 32) },
	"mulhu a2, a0, a1":  func(a, b int32) int32 { return int32(uint64(uint32(a)) * uint64(uint32(b)) >> 32) },
	"div a2, a0, a1":    func(a, b int32) int32 { return orIfZero(b, -1, func() int32 { return a / b }) },
	"rem a2, a0, a1":    func(a, b int32) int32 { return orIfZero(b, a, func() int32 { return a % b }) },
	"divu a2, a0, a1":   func(a, b int32) int32 { return orIfZero(b, -1, func() int32 { return int32(uint32(a) / uint32(b)) }) },
	"remu a2, a0, a1":   func(a, b int32) int32 { return orIfZero(b, a, func() int32 { return int32(uint32(a) % uint32(b)) }) },

	"addi a2, a0, 1024":  func(a, _ int32) int32 { return a + 1024 },
	"slti a2, a0, -2":    func(a, _ int32) int32 { return truth(a < -2) },
	"sltiu a2, a0, -2":   func(a, _ int32) int32 { return truth(uint32(a) < 1<<32-2) },
	"xori a2, a0, -1":    func(a, _ int32) int32 { return ^a },
	"ori a2, a0, 1030":   func(a, _ int32) int32 { return a | 1030 },
	"andi a2, a0, -2048": func(a, _ int32) int32 { return a & -2048 },
	"slli a2, a0, 31":    func(a, _ int32) int32 { return a << 31 },
	"srli a2, a0, 7":     func(a, _ int32) int32 { return int32(uint32(a) >> 7) },
	"srai a2, a0, 7":     func(a, _ int32) int32 { return a >> 7 },

	"sw a0, -4(sp); lb a2, -4(sp)":               func(a, _ int32) int32 { return int32(int8(a)) },
	"sw a0, -4(sp); lbu a2, -1(sp)":              func(a, _ int32) int32 { return int32(uint32(a) >> 24) },
	"sw a0, 40(sp); lh a2, 42(sp)":               func(a, _ int32) int32 { return a >> 16 },
	"sw a0, 0(sp); fence; lhu a2, 0(sp)":         func(a, _ int32) int32 { return a & 0xffff },
	"sw a0, 0(sp); sh a1, 0(sp); lw a2, 0(sp)":   func(a, b int32) int32 { return a&^0xffff | b&0xffff },
	"sw a0, 0(sp); sb a1, 1(sp); lw a2, 0(sp)":   func(a, b int32) int32 { return a&^0xff00 | b&0xff<<8 },
	"add zero, a0, a1; mv a2, zero":              func(_, _ int32) int32 { return 0 },
	"auipc a2, 1; jal a1, 1f; 1: sub a2, a2, a1": func(_, _ int32) int32 { return 4096 - 8 },
	"li a2, 1; beq a0, a1, 1f; li a2, 0; 1:":     func(a, b int32) int32 { return truth(a == b) },
	"li a2, 1; bne a0, a1, 1f; li a2, 0; 1:":     func(a, b int32) int32 { return truth(a != b) },
	"li a2, 1; blt a0, a1, 1f; li a2, 0; 1:":     func(a, b int32) int32 { return truth(a < b) },
	"li a2, 1; bge a0, a1, 1f; li a2, 0; 1:":     func(a, b int32) int32 { return truth(a >= b) },
	"li a2, 1; bltu a0, a1, 1f; li a2, 0; 1:":    func(a, b int32) int32 { return truth(uint32(a) < uint32(b)) },
	"li a2, 1; bgeu a0, a1, 1f; li a2, 0; 1:":    func(a, b int32) int32 { return truth(uint32(a) >= uint32(b)) },
}

func TestInstructions(t *testing.T) {
	source := `lui s0, 0x10000; lui sp, 0xf; j start
		send: sb a2, 0(s0); srli a2, a2, 8; sb a2, 0(s0); srli a2, a2, 8; sb a2, 0(s0); srli a2, a2, 8; sb a2, 0(s0); ret
		start:` + "\n"
	var cases []string
	var want []int32
	operands := []int32{0, -1, 37, -1 << 31, 0x7654_b298}
	for snippet, op := range operations {
		for _, a := range operands {
			for _, b := range operands {
				line := fmt.Sprintf("li a0, %d; li a1, %d; %s\n", a, b, snippet)
				source += line + "jal send\n"
				cases, want = append(cases, line), append(want, op(a, b))
			}
		}
	}
	image, console := filepath.Join(t.TempDir(), "image"), filepath.Join(t.TempDir(), "console")
	if err := os.WriteFile(image, assemble(t, source+"ecall\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	client := hosttest.Dial(t, hosttest.Kin(t, hosttest.Build(t, "examples/board"),
		"--object", "chardev-file,id=console,path="+console, "--object", "board,id=b,chardev=console,firmware="+image))
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		status, err := qmp.QOMGet.Call(t.Context(), client, qmp.PropertyArgs{Path: "cpu", Property: "status"})
		if status.Text == "halted" {
			break
		}
		if err != nil || status.Text != "running" || time.Now().After(deadline) {
			t.Fatalf("the CPU is %s: %v", status.Text, err)
		}
	}
	output, err := os.ReadFile(console)
	if err != nil || len(output) != 4*len(want) {
		t.Fatalf("got %d bytes for %d results: %v", len(output), len(want), err)
	}
	for i := range want {
		if got := int32(binary.LittleEndian.Uint32(output[4*i:])); got != want[i] {
			t.Errorf("%sgives %#x, want %#x", cases[i], got, want[i])
		}
	}
}
