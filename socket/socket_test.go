package socket

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/kintest"
)

// A server is an object whose realize hook the test supplies.
type server struct {
	kin.Object
	start func(*server) error
	addr  net.Addr
}

type exclusiveServer struct{ server }

func init() {
	kin.Define("test-server", func(c *kin.Def[server]) {
		c.OnRealize(func(s *server, _ context.Context) error { return s.start(s) })
	})
	kin.Define("exclusive-test-server", func(c *kin.Def[exclusiveServer]) { c.Exclusive() })
}

type fixture struct {
	*testing.T
	tree      *kintest.Tree
	root      *kin.Object
	exclusive bool
	lines     chan string // "TAG LINE"
}

func newFixture(t *testing.T) *fixture {
	tree := kintest.NewTree(t)
	return &fixture{T: t, tree: tree, root: tree.Root, lines: make(chan string, 10000)}
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) server(start func(*server) error) *server {
	var s *server
	if f.exclusive {
		s = &kin.New[exclusiveServer]().server
	} else {
		s = kin.New[server]()
	}
	s.start = start
	return s
}

// liner returns an object that tags each line and sends it to f.lines.
func (f *fixture) liner(tag, network, address string) *server {
	return f.server(func(s *server) (err error) {
		s.addr, err = Lines(s, network, address, func(_ context.Context, line []byte) error {
			f.lines <- tag + " " + string(line)
			return nil
		})
		return err
	})
}

func (f *fixture) add(name string, s *server) *server {
	f.Helper()
	f.must(kin.Add(f.Context(), f.root, name, s))
	return s
}

var errRefused = errors.New("refused")

// replace commits a change. If meanwhile is not nil it runs once next is realized,
// and its error fails the change.
func (f *fixture) replace(old, next *server, meanwhile func() error) error {
	if start := next.start; meanwhile != nil {
		next.start = func(s *server) error { return errors.Join(start(s), meanwhile()) }
	}
	var c kin.Change
	defer c.Discard()
	f.must(c.Replace(old, next))
	return c.Commit(f.Context())
}

func (f *fixture) dial(addr net.Addr) net.Conn {
	f.Helper()
	conn, err := net.Dial(addr.Network(), addr.String())
	f.must(err)
	f.Cleanup(func() { conn.Close() })
	conn.SetDeadline(time.Now().Add(time.Minute))
	return conn
}

func (f *fixture) send(conn net.Conn, text string) {
	f.Helper()
	_, err := io.WriteString(conn, text)
	f.must(err)
}

func (f *fixture) expect(want ...string) {
	f.Helper()
	var got []string
	for range want {
		select {
		case line := <-f.lines:
			got = append(got, line)
		case <-time.After(time.Minute):
			f.Fatalf("got only %q of %q", got, want)
		}
	}
	if !slices.Equal(got, want) {
		f.Fatalf("got %.200q, want %.200q", got, want)
	}
}

func (f *fixture) eventually(what string, done func() bool) {
	f.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatal("timed out waiting for ", what)
		}
	}
}

func (f *fixture) expectFree(addr net.Addr) {
	f.Helper()
	e, err := location{network: addr.Network(), packets: carriesPackets[addr.Network()], addr: addr}.bind(net.ListenConfig{})
	f.must(err)
	e.close()
}

// eachNetwork runs a test for each kind of socket.
func eachNetwork(t *testing.T, test func(f *fixture, network, address string)) {
	networks := []string{"tcp", "udp", "unix", "unixgram"}
	if runtime.GOOS == "windows" {
		networks = networks[:3]
	}
	for _, network := range networks {
		t.Run(network, func(t *testing.T) {
			address := "127.0.0.1:0"
			if strings.HasPrefix(network, "unix") {
				t.Chdir(t.TempDir())
				address = "socket"
			}
			test(newFixture(t), network, address)
		})
	}
}

func TestReplacement(t *testing.T) {
	for _, exclusive := range []bool{false, true} {
		t.Run(fmt.Sprint("exclusive=", exclusive), func(t *testing.T) {
			eachNetwork(t, func(f *fixture, network, address string) {
				f.exclusive = exclusive
				a := f.add("s", f.liner("a", network, address))
				addr := a.addr
				conn := f.dial(addr)
				f.send(conn, "one\n")
				f.expect("a one")

				err := f.replace(a, f.liner("undone", network, address), func() error { f.send(conn, "two\n"); return errRefused })
				if !errors.Is(err, errRefused) {
					f.Fatal(err)
				}
				f.expect("a two")

				rest := "three\n"
				if !carriesPackets[network] {
					f.send(conn, "thr")
					rest = "ee\n"
				}
				b := f.liner("b", network, address)
				f.must(f.replace(a, b, nil))
				f.send(conn, rest)
				f.expect("b three")
				f.eventually("the old object to go", func() bool { return kin.StateOf(a) == kin.Finalized })

				conn.Close()
				f.must(kin.Remove(f.Context(), b))
				f.expectFree(addr)
			})
		})
	}
}

func TestLinesThroughManyReplacements(t *testing.T) {
	f := newFixture(t)
	s := f.add("s", f.liner("", "tcp", "127.0.0.1:0"))
	conn := f.dial(s.addr)
	var want []string
	for i := range 200 {
		var sending sync.WaitGroup
		sending.Go(func() { fmt.Fprintf(conn, "%d\n%d", i, i) })
		want = append(want, fmt.Sprint(" ", strings.TrimPrefix(fmt.Sprint(i-1), "-1"), i))
		f.exclusive = i%8 < 4
		next := f.liner("", "tcp", "127.0.0.1:0")
		f.must(f.replace(s, next, nil))
		s = next
		sending.Wait()
	}
	conn.Close()
	f.expect(append(want, " 199")...)
}

// The reader starts only once its object is unrealized, and by then has closed
// its socket as servers do.
func TestLastHolderGetsTheQueue(t *testing.T) {
	eachNetwork(t, func(f *fixture, network, address string) {
		s := f.add("s", f.server(func(s *server) error {
			if carriesPackets[network] {
				c, err := ListenPacket(s, network, address)
				f.must(err)
				s.addr = c.LocalAddr()
				kin.Go(s, func(ctx context.Context) error {
					<-ctx.Done()
					c.Close()
					c.SetReadDeadline(time.Now())
					for buffer := make([]byte, 10); ; {
						n, from, err := c.ReadFrom(buffer)
						if err != nil {
							return err
						}
						f.lines <- string(buffer[:n])
						c.WriteTo([]byte("ok"), from)
					}
				})
				return nil
			}
			l, err := Listen(s, network, address)
			f.must(err)
			s.addr = l.Addr()
			kin.Go(s, func(ctx context.Context) error {
				<-ctx.Done()
				l.Close()
				for {
					conn, err := l.Accept()
					if err != nil {
						return err
					}
					text, _ := io.ReadAll(conn)
					f.lines <- string(text)
					conn.Close()
				}
			})
			return nil
		}))
		kin.Provide(f.root, Grace(time.Minute))
		count := 100 // more than the pump reads ahead
		if network == "unixgram" {
			count = 8 // senders wait once ten are queued
		}
		var want []string
		var conn net.Conn
		for i := range count {
			conn = f.dial(s.addr)
			want = append(want, fmt.Sprint(i))
			f.send(conn, want[i])
			if network != "udp" {
				conn.Close()
			}
		}
		s.Retain() // which must not keep the socket open
		defer s.Release()
		var c kin.Change
		f.must(errors.Join(c.Remove(s), c.Commit(f.Context())))
		f.expect(want...)
		f.expectFree(s.addr)
		if network == "udp" {
			_, err := io.ReadFull(conn, make([]byte, 2))
			f.must(err)
		}
	})
}

func (f *fixture) web(body string) *server {
	return f.server(func(s *server) error {
		l, err := Listen(s, "tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		s.addr = l.Addr()
		handler := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if kin.StateOf(s) == kin.Finalized {
				f.Error("a request reached a finalized object")
			}
			io.WriteString(w, body)
		})
		kin.Go(s, func(context.Context) error { return http.Serve(l, handler) })
		return nil
	})
}

func get(conn net.Conn) string {
	io.WriteString(conn, "GET / HTTP/1.1\r\nHost: test\r\n\r\n")
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return "closed"
	}
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

func TestConnectionHoldsItsObject(t *testing.T) {
	f := newFixture(t)
	kin.Provide(f.root, Grace(time.Minute))
	a, b := f.add("s", f.web("a")), f.web("b")
	first := f.dial(a.addr)
	got := []string{get(first)}
	f.must(f.replace(a, b, nil))
	second := f.dial(a.addr)
	got = append(got, get(first), get(second))
	first.Close()
	f.eventually("the first object to go", func() bool { return kin.StateOf(a) == kin.Finalized })

	kin.Provide(f.root, Grace(time.Millisecond))
	f.must(f.replace(b, f.web("c"), nil))
	f.eventually("the second object to go", func() bool { return kin.StateOf(b) == kin.Finalized })
	got = append(got, get(second), get(f.dial(a.addr)))
	if want := []string{"a", "a", "b", "closed", "c"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestConnectionThatNobodyServes(t *testing.T) {
	f := newFixture(t)
	kin.Provide(f.root, Grace(time.Millisecond))
	s := f.add("s", f.server(func(s *server) error {
		l, err := Listen(s, "tcp", "127.0.0.1:0")
		f.must(err)
		s.addr = l.Addr()
		kin.Go(s, func(context.Context) error { _, err := l.Accept(); return err })
		return nil
	}))
	accepted, queued := f.dial(s.addr), f.dial(s.addr)
	f.must(kin.Remove(f.Context(), s))
	f.eventually("the object to go", func() bool { return kin.StateOf(s) == kin.Finalized })
	for _, conn := range []net.Conn{accepted, queued} {
		if _, err := conn.Read(make([]byte, 1)); err != io.EOF {
			t.Errorf("got %v", err)
		}
	}
}

func TestSuccessorWithAnotherProtocol(t *testing.T) {
	f := newFixture(t)
	kin.Provide(f.root, Grace(time.Millisecond))
	a := f.add("s", f.liner("a", "tcp", "127.0.0.1:0"))
	old := f.dial(a.addr)
	f.send(old, "one\n")
	f.expect("a one")
	f.must(f.replace(a, f.web("b"), nil))
	if got := get(old) + " " + get(f.dial(a.addr)); got != "closed b" {
		t.Errorf("got %q", got)
	}
}

// The old object stops first, and its successor listens elsewhere.
func TestSwapThatMovesTheAddress(t *testing.T) {
	eachNetwork(t, func(f *fixture, network, address string) {
		f.exclusive = true
		kin.Provide(f.root, Grace(time.Minute))
		a := f.add("s", f.liner("a", network, address))
		open := f.dial(a.addr)
		f.send(open, "one\n")
		f.expect("a one")

		elsewhere := strings.NewReplacer("socket", "other", "127.0.0.1", "[::ffff:127.0.0.1]").Replace(address)
		b := f.liner("b", network, elsewhere)
		f.must(f.replace(a, b, func() error {
			queued := f.dial(a.addr)
			f.send(queued, "queued\n")
			return queued.Close()
		}))
		f.expect("b queued")
		if !carriesPackets[network] {
			f.send(open, "in the grace\n")
			f.expect("b in the grace")
		}
		open.Close()
		f.must(kin.Remove(f.Context(), b))
		f.eventually("both objects to go", func() bool { return len(kin.Draining(f.root)) == 0 })
		f.expectFree(a.addr)
	})
}

// A relay passes lines to an exclusive server.
type relay struct {
	server
	To kin.Link[*exclusiveServer] `kin:"to"`
}

var _ = kin.Define[relay]("test-relay", nil)

func TestListenerMovesWhileItsTargetIsRenamed(t *testing.T) {
	f := newFixture(t)
	kin.Provide(f.root, Grace(time.Minute))
	pair := func(address string) (*relay, *exclusiveServer) {
		r, target := kin.New[relay](), kin.New[exclusiveServer]()
		target.start = func(*server) error { return nil }
		r.start = func(s *server) (err error) {
			s.addr, err = Lines(s, "tcp", address, func(ctx context.Context, line []byte) error {
				return r.To.Use(ctx, func(to *exclusiveServer) error {
					f.lines <- kin.Name(to) + " " + string(line)
					return nil
				})
			})
			return err
		}
		f.must(r.To.Set(target))
		return r, target
	}
	old, oldTarget := pair("127.0.0.1:0")
	f.must(errors.Join(kin.Add(t.Context(), f.root, "before", oldTarget), kin.Add(t.Context(), f.root, "in", old)))
	conn := f.dial(old.addr)
	f.send(conn, "one\ntw")
	f.expect("before one")

	next, target := pair("[::ffff:127.0.0.1]:0")
	var c kin.Change
	defer c.Discard()
	f.must(errors.Join(c.Remove(oldTarget), c.Add(f.root, "after", target), c.Replace(old, next)))
	f.must(errors.Join(c.Commit(t.Context()), c.Drain(t.Context())))
	f.send(conn, "o\n")
	f.expect("after two")
	conn.Close()
}

func TestWhoMayHaveAnAddress(t *testing.T) {
	eachNetwork(t, func(f *fixture, network, address string) {
		a := f.add("a", f.liner("a", network, address))
		addr, respelt := a.addr, "./socket"
		if !hasFile(addr) {
			respelt = strings.Replace(addr.String(), "127.0.0.1", "[::ffff:127.0.0.1]", 1)
			if other := f.add("other", f.liner("other", network, address)); other.addr.String() == addr.String() {
				f.Error("two objects got one port")
			}
		}
		err := kin.Add(f.Context(), f.root, "twin", f.liner("twin", network, respelt))
		if err == nil || !strings.Contains(err.Error(), "in use by /a") {
			f.Errorf("a twin got %v", err)
		}
		conn := f.dial(addr)
		f.send(conn, "one\n")
		f.expect("a one")
		var c kin.Change
		f.must(errors.Join(c.Remove(a), c.Add(f.root, "b", f.liner("b", network, respelt)), c.Commit(f.Context())))
		f.send(conn, "two\n")
		f.expect("b two")
	})
}

func TestUnixSocketFile(t *testing.T) {
	t.Chdir(t.TempDir())
	f := newFixture(t)
	live, err := net.ListenUnix("unix", &net.UnixAddr{Name: "socket"})
	f.must(err)
	f.must(os.WriteFile("file", nil, 0o600))
	for path, want := range map[string]string{"socket": "in use by another server", "file": "is not a socket"} {
		if err := kin.Add(t.Context(), f.root, "s", f.liner("", "unix", path)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", path, err)
		}
	}
	live.SetUnlinkOnClose(false)
	live.Close()
	f.must(kin.Remove(t.Context(), f.add("s", f.liner("", "unix", "socket"))))
	if _, err := os.Lstat("socket"); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the file is left: %v", err)
	}
}

func TestCloseAndDeadlineInService(t *testing.T) {
	f := newFixture(t)
	var c net.PacketConn
	f.add("s", f.server(func(s *server) (err error) {
		c, err = ListenPacket(s, "udp", "127.0.0.1:0")
		return err
	}))
	c.SetReadDeadline(time.Now().Add(time.Millisecond))
	if _, _, err := c.ReadFrom(nil); !errors.Is(err, os.ErrDeadlineExceeded) || !os.IsTimeout(err) {
		t.Errorf("after the deadline, got %v", err)
	}
	c.SetReadDeadline(time.Time{})
	time.AfterFunc(time.Millisecond, func() { c.Close() })
	if _, _, err := c.ReadFrom(nil); !errors.Is(err, net.ErrClosed) {
		t.Errorf("after Close, got %v", err)
	}
	f.expectFree(c.LocalAddr())
}

func TestBadRequests(t *testing.T) {
	f := newFixture(t)
	for request, want := range map[[2]string]string{
		{"udp", "127.0.0.1:0"}: "unknown network udp",
		{"tcp", "127.0.0.1"}:   "missing port",
		{"tcp", "systemd:web"}: "systemd passed no sockets",
		{"unix", ""}:           "missing address",
		{"tcp", ""}:            "missing address",
	} {
		err := kin.Add(t.Context(), f.root, "s", f.server(func(s *server) error {
			_, err := Listen(s, request[0], request[1])
			return err
		}))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", request, err, want)
		}
	}
}

// A lineWriter sends each message of a log to a channel.
type lineWriter chan<- string

func (w lineWriter) Write(p []byte) (int, error) { w <- string(p); return len(p), nil }

func (f *fixture) captureLog() (expect func(text string)) {
	messages := make(chan string, 100)
	kin.Provide(f.root, slog.New(slog.NewTextHandler(lineWriter(messages), nil)))
	return func(text string) {
		f.Helper()
		select {
		case got := <-messages:
			if !strings.Contains(got, text) {
				f.Errorf("logged %q, want %q", got, text)
			}
		case <-time.After(time.Minute):
			f.Fatalf("%q was not logged", text)
		}
	}
}

func TestBadLinesCostOnlyThemselves(t *testing.T) {
	f := newFixture(t)
	expectLog := f.captureLog()
	s := f.add("s", f.server(func(s *server) (err error) {
		s.addr, err = Lines(s, "tcp", "127.0.0.1:0", func(_ context.Context, line []byte) error {
			switch string(line) {
			case "error":
				return errRefused
			case "panic":
				panic("on purpose")
			}
			f.lines <- string(line)
			return nil
		})
		return err
	}))
	conn, longest := f.dial(s.addr), strings.Repeat("x", maxLine-1)
	f.send(conn, "one\r\n\nerror\npanic\n"+strings.Repeat(longest, 3)+"\n"+longest+"\nlast")
	conn.Close()
	f.expect("one", longest, "last")
	for _, text := range []string{"refused", "on purpose", "longer than 64 KiB"} {
		expectLog(text)
	}
}

func TestProtocolThatFails(t *testing.T) {
	f := newFixture(t)
	f.tree.ExpectFailure("/s")
	expectLog := f.captureLog()
	broken := Protocol[int]{Serve: func(context.Context, *Port[int]) error { panic("on purpose") }}
	s := f.add("s", f.server(func(s *server) (err error) {
		s.addr, err = broken.Listen(s, "tcp", "127.0.0.1:0", 0)
		return err
	}))
	expectLog("on purpose")
	f.expectFree(s.addr)
}
