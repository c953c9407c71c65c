// Host serves $OBJECTS objects of five properties, each with up to $FANOUT children.
package main

import (
	"context"
	"errors"
	"os"
	"strconv"

	"github.com/kin/kin"
	"github.com/kin/kin/cli"
	"github.com/kin/kin/qmp"
	"github.com/kin/kin/visit"
)

type item struct {
	kin.Object
	Title   string              `kin:"title" default:"an item"`
	Weight  kin.Var[int]        `kin:"weight" default:"100"`
	Enabled kin.Var[bool]       `kin:"enabled"`
	Size    kin.Var[visit.Size] `kin:"size" default:"64M"`
	Peer    kin.Link[*item]     `kin:"peer"`
}

func populate(ctx context.Context, root *kin.Object, _ *qmp.Server) error {
	n, err1 := strconv.Atoi(os.Getenv("OBJECTS"))
	fanout, err2 := strconv.Atoi(os.Getenv("FANOUT"))
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	objects := []kin.Instance{root}
	for i := range n {
		o := kin.New[item]()
		if err := kin.Add(ctx, objects[i/fanout], "item"+strconv.Itoa(i), o); err != nil {
			return err
		}
		objects = append(objects, o)
	}
	return nil
}

func main() {
	kin.Define("item", func(*kin.Def[item]) {})
	cli.Main(cli.Prepare(populate))
}
