package socket

import (
	"context"
	"errors"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kin/kin"
)

func TestLinesThatHaveArrivedPassToTheSuccessor(t *testing.T) {
	f, stalled := newFixture(t), make(chan struct{})
	resume := sync.OnceFunc(func() { close(stalled) })
	defer resume()
	old := f.add("s", f.server(func(s *server) (err error) {
		s.addr, err = Lines(s, "tcp", "127.0.0.1:0", func(_ context.Context, line []byte) error {
			f.lines <- "old " + string(line)
			if string(line) == "slow" {
				<-stalled
			}
			return nil
		})
		return err
	}))
	f.send(f.dial(old.addr), "slow\nbuffered\n")
	f.expect("old slow")

	probe := f.dial(old.addr)
	var c kin.Change
	f.must(c.Replace(old, f.liner("new", "tcp", "127.0.0.1:0")))
	f.must(c.Switch(t.Context()))
	f.eventually("the successor", func() bool {
		f.send(probe, "probe\n")
		return <-f.lines == "new probe"
	})
	resume()
	f.expect("new buffered")
}

func TestFailureInABatchCostsOneLine(t *testing.T) {
	eachNetwork(t, func(f *fixture, network, address string) {
		s := f.add("s", f.server(func(s *server) (err error) {
			s.addr, err = Batches(s, network, address, func(_ context.Context, b Batch) error {
				for line := range b.Lines() {
					switch string(line) {
					case "refuse":
						return errors.New("refused")
					case "panic":
						panic("oops")
					}
					f.lines <- string(line)
				}
				return nil
			})
			return err
		}))
		f.send(f.dial(s.addr), "a\nrefuse\nb\npanic\nc\n")
		f.expect("a", "b", "c")
	})
}

func TestBatches(t *testing.T) {
	eachNetwork(t, func(f *fixture, network, address string) {
		s := f.add("s", f.server(func(s *server) (err error) {
			s.addr, err = Batches(s, network, address, func(_ context.Context, b Batch) error {
				if len(b.text) > maxBatch {
					f.Errorf("a batch has %d bytes", len(b.text))
				}
				for line := range b.Lines() {
					f.lines <- string(line)
				}
				return nil
			})
			return err
		}))
		var want []string
		for i := range maxBatch / 2 {
			want = append(want, strconv.Itoa(i))
		}
		conn := f.dial(s.addr)
		f.send(conn, "\n"+strings.Join(want, "\r\n\n"))
		conn.Close()
		f.expect(want...)
	})
}

type tally struct {
	kin.Object
	N           kin.Counter `kin:"n" state:""`
	network     string
	addr        net.Addr
	inside, end chan struct{}
}

var _ = kin.Define("test-tally", func(c *kin.Def[tally]) {
	c.OnRealize(func(s *tally, _ context.Context) (err error) {
		s.addr, err = Lines(s, s.network, "127.0.0.1:0", func(context.Context, []byte) error {
			close(s.inside)
			<-s.end
			s.N.Add(1)
			return nil
		})
		return err
	})
})

func TestSaveWaitsForAHandlerOfLines(t *testing.T) {
	for _, network := range []string{"tcp", "udp"} {
		t.Run(network, func(t *testing.T) {
			root, s := kin.NewRoot(), kin.New[tally]()
			defer kin.Close(context.Background(), root)
			kin.Provide(root, kin.Deadlines{Quiet: 50 * time.Millisecond})
			s.network, s.inside, s.end = network, make(chan struct{}), make(chan struct{})
			defer close(s.end)
			if err := kin.Add(t.Context(), root, "s", s); err != nil {
				t.Fatal(err)
			}
			conn, err := net.Dial(network, s.addr.String())
			if err != nil {
				t.Fatal(err)
			}
			defer conn.Close()
			io.WriteString(conn, "x\n")
			<-s.inside
			if err := kin.SaveState(t.Context(), root, io.Discard); !errors.Is(err, kin.ErrInUse) {
				t.Errorf("the state was copied while a handler ran: %v", err)
			}
		})
	}
}
