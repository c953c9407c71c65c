// Command root is a hello-world that defines a class and builds a tree.
package main

import (
	"context"
	"fmt"

	"github.com/kin/kin"
)

type greeter struct {
	kin.Object
	Word kin.Var[string] `kin:"word" default:"hello"`
}

func main() {
	kin.Define[greeter]("greeter", nil)
	g := kin.New[greeter]()
	if err := kin.Add(context.Background(), kin.NewRoot(), "g", g); err == nil {
		fmt.Println(g.Word.Get())
	}
}
