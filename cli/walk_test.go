package cli

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/qmp"
)

// The first page's last children go just after it was sent, as do others whose
// values are still to be read. The rest must all appear, once and in order.
func TestWalkWhileRemoving(t *testing.T) {
	ctx, root := t.Context(), kin.NewRoot()
	defer kin.Close(context.Background(), root)
	var want []string
	var doomed []*demoPort
	for i := range qmp.MaxPage + 100 {
		name, port := fmt.Sprint("p", i), kin.New[demoPort]()
		if err := kin.Add(ctx, root, name, port); err != nil {
			t.Fatal(err)
		}
		if i == 7 || i == qmp.MaxPage-2 || i == qmp.MaxPage-1 {
			doomed = append(doomed, port)
		} else {
			want = append(want, name)
		}
	}
	// The root's values are read right after that page.
	err := kin.AddProperty(root, kin.Computed("trap", func(*kin.Container) (removed int, err error) {
		for ; len(doomed) > 0 && err == nil; doomed = doomed[1:] {
			removed, err = removed+1, kin.Remove(ctx, doomed[0])
		}
		return removed, err
	}, nil))
	if err != nil {
		t.Fatal(err)
	}
	client, err := qmp.NewServer(root).Connect(ctx)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()

	top, err := (&remote{Client: client, timeout: time.Hour}).readTree(ctx, "/", anyDepth, allValues)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, child := range top.children {
		got = append(got, child.name)
		if values, _ := child.valueMaps(); values.Get("baud") == nil {
			t.Fatalf("%s has no values", child.path)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %d children, want %d", len(got), len(want))
	}
}
