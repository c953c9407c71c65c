package socket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kin/kin"
)

func TestCutKeepsWhatHasArrived(t *testing.T) {
	f := newFixture(t)
	expectLog := f.captureLog()
	kin.Provide(f.root, Grace(time.Millisecond))
	cut := make(chan struct{})
	s := f.add("s", f.server(func(s *server) (err error) {
		s.addr, err = Lines(s, "tcp", "127.0.0.1:0", func(_ context.Context, line []byte) error {
			f.lines <- string(line)
			<-cut
			return nil
		})
		return err
	}))
	conn := f.dial(s.addr)
	f.send(conn, "one\n")
	f.expect("one")
	f.send(conn, "two\nthree\nfo")
	go func() {
		io.ReadAll(conn)
		io.WriteString(conn, "ur") // which the system answers with a reset
		close(cut)
	}()
	f.must(kin.Remove(t.Context(), s))
	f.expect("two", "three")
	expectLog("outlasted its object")
}

func TestOverlappingAddress(t *testing.T) {
	for _, network := range []string{"tcp", "udp"} {
		t.Run(network, func(t *testing.T) {
			f := newFixture(t)
			a := f.add("s", f.liner("a", network, "127.0.0.1:0"))
			loopback := a.addr
			everywhere := strings.TrimPrefix(loopback.String(), "127.0.0.1")
			if err := kin.Add(t.Context(), f.root, "twin", f.liner("twin", network, everywhere)); !errors.Is(err, unix.EADDRINUSE) {
				t.Errorf("beside an object that stays, got %v", err)
			}
			b := f.liner("b", network, everywhere)
			f.must(f.replace(a, b, nil))
			f.send(f.dial(loopback), "one\n")
			f.expect("b one")

			// The system gives this to the narrower socket, which is then rolled back.
			err := f.replace(b, f.liner("undone", network, loopback.String()), func() error {
				f.send(f.dial(loopback), "two\n")
				return errRefused
			})
			if !errors.Is(err, errRefused) {
				t.Fatal(err)
			}
			f.expect("b two")

			table, _ := tableOf(f.root)
			for _, s := range table.sockets {
				s.raw.Control(func(fd uintptr) {
					if on, _ := unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT); on != 0 {
						t.Errorf("%s was left with SO_REUSEPORT", s.addr)
					}
				})
			}
		})
	}
}

// TestSystemd starts itself as systemd would, with a line queued in each socket.
func TestSystemd(t *testing.T) {
	f := newFixture(t)
	if address := os.Getenv("TEST_UDP_ADDRESS"); address != "" {
		f.must(kin.Remove(t.Context(), f.add("udp", f.liner("by address", "udp", address))))
		f.expect("by address queued")
		err := kin.Add(t.Context(), f.root, "s", f.liner("", "udp", "systemd:web"))
		if err == nil || !strings.Contains(err.Error(), "passed web (tcp 127.0.0.1:") {
			t.Errorf("with the wrong network, got %v", err)
		}
		s := f.add("tcp", f.liner("by name", "tcp", "systemd:web"))
		f.expect("by name queued")
		f.must(kin.Remove(t.Context(), s))
		f.send(f.dial(s.addr), "while nobody had it\n")
		f.add("tcp", f.liner("again", "tcp", s.addr.String()))
		f.expect("again while nobody had it")
		return
	}
	tcp, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	f.must(err)
	defer tcp.Close()
	udp, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	f.must(err)
	defer udp.Close()
	for _, addr := range []net.Addr{tcp.Addr(), udp.LocalAddr()} {
		conn := f.dial(addr)
		f.send(conn, "queued\n")
		conn.Close()
	}
	child := exec.CommandContext(t.Context(), "sh", "-c", `LISTEN_PID=$$ exec "$0" -test.run=TestSystemd`, os.Args[0])
	child.Env = append(os.Environ(), "LISTEN_FDS=2", "LISTEN_FDNAMES=web:stats", fmt.Sprint("TEST_UDP_ADDRESS=", udp.LocalAddr()))
	for _, s := range []interface{ File() (*os.File, error) }{tcp, udp} {
		file, err := s.File()
		f.must(err)
		defer file.Close()
		child.ExtraFiles = append(child.ExtraFiles, file)
	}
	if out, err := child.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
}
