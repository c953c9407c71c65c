package socket_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/kintest"
	"github.com/kin/kin/socket"
)

// A blocker's handler waits for the test.
type blocker struct {
	kin.Object
	network string
	addr    net.Addr
	turn    chan struct{}
}

var _ = kin.Define("test-blocker", func(c *kin.Def[blocker]) {
	c.OnRealize(func(b *blocker, _ context.Context) (err error) {
		b.addr, err = socket.Lines(b, b.network, "127.0.0.1:0", func(context.Context, []byte) error {
			b.turn <- struct{}{}
			<-b.turn
			return nil
		})
		return err
	})
})

func TestDrainNamesTheCallersLine(t *testing.T) {
	for _, network := range []string{"tcp", "udp"} {
		root, b := kintest.NewTree(t).Root, kin.New[blocker]()
		b.network, b.turn = network, make(chan struct{})
		if err := kin.Add(t.Context(), root, "b", b); err != nil {
			t.Fatal(err)
		}
		conn, err := net.Dial(network, b.addr.String())
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprintln(conn, "line")
		select {
		case <-b.turn:
		case <-time.After(time.Minute):
			t.Fatal("no line came")
		}
		var c kin.Change
		if err := errors.Join(c.Remove(b), c.Switch(t.Context())); err != nil {
			t.Fatal(err)
		}
		if left := kin.Draining(root); len(left) != 1 || !strings.Contains(left[0].Reason, "site_test.go:") {
			t.Errorf("%s: draining %+v", network, left)
		}
		close(b.turn)
		conn.Close()
	}
}
