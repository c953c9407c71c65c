// Host has one class, which holds values and objects of any size.
package main

import (
	"github.com/kin/kin"
	"github.com/kin/kin/cli"
)

type box struct {
	kin.Object
	Plain   int                     `kin:"plain"`
	Text    kin.Var[string]         `kin:"text"`
	Numbers kin.Var[[]int]          `kin:"numbers"`
	Table   kin.Var[map[string]int] `kin:"table"`
	Any     kin.Var[any]            `kin:"any"`
	Next    kin.Link[*box]          `kin:"next"`
	Back    kin.Link[*box]          `kin:"back,weak"`
	Parts   kin.Links[*box]         `kin:"parts"`
}

func main() {
	kin.Define("box", func(c *kin.Def[box]) { c.UserCreatable() })
	cli.Main()
}
