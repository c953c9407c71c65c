// Package tree times "kin tree --values" as a user runs it: one process asks
// another over a unix socket.
package tree

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strconv"
	"testing"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/hosttest"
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

func init() { kin.Define("item", func(*kin.Def[item]) {}) }

// serve serves n objects, each with up to fanout children, until the benchmark ends.
func serve(b *testing.B, n, fanout int) (address string) {
	root := kin.NewRoot()
	b.Cleanup(func() { kin.Close(context.Background(), root) })
	objects := []kin.Instance{root}
	for i := range n {
		o := kin.New[item]()
		if err := kin.Add(b.Context(), objects[i/fanout], "item"+strconv.Itoa(i), o); err != nil {
			b.Fatal(err)
		}
		objects = append(objects, o)
	}
	b.Chdir(b.TempDir()) // whose path may be too long for a socket
	l, err := qmp.Listen("unix:socket", nil)
	if err != nil {
		b.Fatal(err)
	}
	done := make(chan error)
	go func() { done <- qmp.NewServer(root).Serve(b.Context(), l) }()
	b.Cleanup(func() { <-done })
	return "unix:socket"
}

func BenchmarkTreeValues(b *testing.B) {
	program := hosttest.Build(b, "cmd/kin")
	for _, shape := range []struct {
		name   string
		fanout int
	}{{"flat", 1 << 30}, {"nested", 10}} {
		for _, objects := range []int{10_000, 100_000} {
			b.Run(fmt.Sprintf("%s/%d", shape.name, objects), func(b *testing.B) {
				address := serve(b, objects, shape.fanout)
				for b.Loop() {
					out, err := exec.Command(program, "tree", "--values", "--connect", address).Output()
					if n := bytes.Count(out, []byte("size = 64M\n")); err != nil || n != objects {
						b.Fatalf("%d objects were printed: %v", n, err)
					}
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*objects), "ns/object")
			})
		}
	}
}
