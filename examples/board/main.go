// Board is a small RISC-V computer built from kin objects: a CPU, RAM, a UART
// and a timer on a bus. More can be plugged in, among them a bridge to a bus of cards.
//
// Without arguments it runs a short program and prints its tree. With
// arguments it is a kin host, which others can inspect and change as it runs:
//
//	board run --object board,id=b --qmp unix:board.sock
//	board tree --connect unix:board.sock
package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/kin/kin"
	"github.com/kin/kin/cli"
)

func main() { cli.Main(cli.Default(demo)) }

func demo(ctx context.Context) (err error) {
	root := kin.NewRoot()
	defer func() { err = errors.Join(err, kin.Close(ctx, root)) }()

	board := kin.New[Board]()
	if err := kin.Add(ctx, root, "board", board); err != nil { // realizes it, so it starts
		return err
	}
	for status := range board.CPU.Status.Values(ctx) {
		if status != "running" {
			fmt.Printf("%s at %#x\n\n", status, board.CPU.PC.Get())
			break
		}
	}
	for o := range kin.Walk(board) {
		indent := strings.Repeat("  ", strings.Count(kin.Path(o), "/")-1)
		fmt.Printf("%s%s (%s)\n", indent, kin.Name(o), o.Class().Name())
	}
	return nil
}
