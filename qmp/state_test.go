package qmp_test

import (
	"bytes"
	"context"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/qmp"
)

type bank struct {
	kin.Object
	ram []byte `state:""`
}

var poke = kin.NewMethod[bank, kin.Void, kin.Void]("poke")

var _ = kin.Define("bank", func(c *kin.Def[bank]) {
	kin.Implement(c, poke, func(b *bank, _ context.Context, _ kin.Void) (kin.Void, error) {
		b.ram[len(b.ram)-1]++
		return kin.Void{}, nil
	})
	c.Remote(poke, "changes the last byte")
})

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(b []byte) (int, error) { return f(b) }

func TestStatePassesInPieces(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		must := func(err error) {
			if t.Helper(); err != nil {
				t.Fatal(err)
			}
		}
		ctx, root, b := t.Context(), kin.NewRoot(), kin.New[bank]()
		defer kin.Close(ctx, root)
		b.ram = make([]byte, 6<<20)
		must(kin.Add(ctx, root, "bank", b))
		server := qmp.NewServer(root)
		c, err := server.Connect(ctx)
		must(err)
		defer c.Close()
		other, err := server.Connect(ctx)
		must(err)
		defer other.Close()

		described, err := qmp.DescribeObject.Call(ctx, c, qmp.PathArgs{Path: "/bank"})
		must(err)
		if len(described.Properties) > 1 { // "type"
			t.Errorf("the state shows: %v", described.Properties)
		}

		var file bytes.Buffer
		must(qmp.SaveState(ctx, c, "/bank", &file))
		b.ram[0] = 1
		must(qmp.LoadState(ctx, c, &file))
		if len(b.ram) != 6<<20 || b.ram[0] != 0 {
			t.Error("the memory was not restored")
		}

		// While a client stalls, a call waits, and then the object resumes.
		stalled := false
		err = qmp.SaveState(ctx, c, "", writerFunc(func(p []byte) (int, error) {
			if !stalled {
				stalled = true
				began := time.Now()
				_, err := qmp.CallMethod.Call(ctx, other, qmp.CallArgs{Path: "/bank", Method: "poke"})
				must(err)
				synctest.Wait()
				if waited := time.Since(began); waited != 5*time.Second || kin.Paused(b) {
					t.Errorf("the call waited %v, and paused is %v", waited, kin.Paused(b))
				}
			}
			return len(p), nil
		}))
		if err == nil || !strings.Contains(err.Error(), "stalled") {
			t.Errorf("the save gave %v", err)
		}

		// So it does if the client leaves.
		qmp.SaveState(ctx, c, "", writerFunc(func([]byte) (int, error) { c.Close(); return 0, io.ErrClosedPipe }))
		synctest.Wait()
		if kin.Paused(b) {
			t.Error("it is still paused")
		}
	})
}
