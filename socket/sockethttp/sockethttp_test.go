package sockethttp

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/socket"
)

// A server answers with its name. At /stream it sends a line for each of its ticks.
type server struct {
	kin.Object
	name  string
	tls   *tls.Config
	ticks chan int
	addr  net.Addr
}

func init() {
	kin.Define("test-server", func(c *kin.Def[server]) {
		c.OnRealize(func(s *server, _ context.Context) (err error) {
			s.addr, err = Listen(s, "tcp", "127.0.0.1:0", s, s.tls)
			return err
		})
	})
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	io.WriteString(w, s.name)
	for r.URL.Path == "/stream" {
		w.(http.Flusher).Flush()
		select {
		case tick := <-s.ticks:
			fmt.Fprintln(w, tick, kin.StateOf(s) == kin.Finalized)
		case <-r.Context().Done():
			return
		}
	}
}

func newServer(name string, config *tls.Config) *server {
	s := kin.New[server]()
	s.name, s.tls, s.ticks = name, config, make(chan int, 1)
	return s
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func replace(t *testing.T, old, next *server) *server {
	var c kin.Change
	must(t, c.Replace(old, next), c.Commit(t.Context()))
	return next
}

func dial(t *testing.T, addr net.Addr) net.Conn {
	conn, err := net.Dial("tcp", addr.String())
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	conn.SetDeadline(time.Now().Add(time.Minute))
	return conn
}

func get(t *testing.T, conn net.Conn, path string) *http.Response {
	t.Helper()
	fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: test\r\n\r\n", path)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	must(t, err)
	return response
}

func expect(t *testing.T, response *http.Response, want string) {
	t.Helper()
	body, err := io.ReadAll(response.Body)
	if got := fmt.Sprint(response.Proto, " ", response.StatusCode, " ", string(body)); got != want || err != nil {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestStreamOutlastsChangesButNotTheTree(t *testing.T) {
	root := kin.NewRoot()
	kin.Provide(root, socket.Grace(time.Millisecond))
	a := newServer("a", nil)
	must(t, kin.Add(t.Context(), root, "s", a))
	idle := dial(t, a.addr)
	expect(t, get(t, idle, "/"), "HTTP/1.1 200 a")
	stream := bufio.NewReader(get(t, dial(t, a.addr), "/stream").Body)
	expectTick := func(tick int, want string) {
		t.Helper()
		time.Sleep(20 * time.Millisecond) // many times the grace
		a.ticks <- tick
		if got, err := stream.ReadString('\n'); got != want {
			t.Fatalf("got %q, %v", got, err)
		}
	}
	b := replace(t, a, newServer("b", nil))
	expect(t, get(t, idle, "/"), "HTTP/1.1 200 b")
	expectTick(1, "a1 false\n")

	var c kin.Change
	must(t, c.Remove(b), c.Commit(t.Context()))
	if _, err := idle.Read(make([]byte, 1)); err != io.EOF {
		t.Errorf("the idle connection got %v", err)
	}
	expectTick(2, "2 false\n")

	must(t, kin.Close(t.Context(), root))
	if _, err := io.ReadAll(stream); err != io.ErrUnexpectedEOF {
		t.Errorf("the stream ended with %v", err)
	}
}

func TestAcceptedRequestsAreAnsweredAtClose(t *testing.T) {
	root := kin.NewRoot()
	kin.Provide(root, socket.Grace(time.Minute))
	s := newServer("a", nil)
	must(t, kin.Add(t.Context(), root, "s", s))
	var conns []net.Conn
	for range 50 {
		conn := dial(t, s.addr)
		io.WriteString(conn, "GET / HTTP/1.1\r\nHost: test\r\n\r\n")
		conns = append(conns, conn)
	}
	must(t, kin.Close(t.Context(), root))
	for _, conn := range conns {
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		must(t, err)
		expect(t, response, "HTTP/1.1 200 a")
	}
}

func TestTLSOnAKeptPort(t *testing.T) {
	donor := httptest.NewUnstartedServer(nil) // of a certificate, and a client that trusts it
	donor.EnableHTTP2 = true
	donor.StartTLS()
	defer donor.Close()

	root := kin.NewRoot()
	kin.Provide(root, socket.Grace(time.Hour)) // so that only closing the idle connection lets Close finish
	a := newServer("a", nil)
	must(t, kin.Add(t.Context(), root, "s", a))
	plain := dial(t, a.addr)
	expect(t, get(t, plain, "/"), "HTTP/1.1 200 a")
	replace(t, a, newServer("b", &tls.Config{Certificates: donor.TLS.Certificates}))
	expect(t, get(t, plain, "/"), "HTTP/1.1 421 Misdirected Request\n")
	response, err := donor.Client().Get("https://" + a.addr.String())
	must(t, err)
	expect(t, response, "HTTP/2.0 200 b")
	must(t, kin.Close(t.Context(), root))
}

// A tally counts its requests as each ends, which for /slow is when it is told to.
type tally struct {
	kin.Object
	Done kin.Counter `kin:"done" state:""`
	step chan struct{}
	addr net.Addr
}

var _ = kin.Define("test-tally", func(c *kin.Def[tally]) {
	c.OnRealize(func(s *tally, _ context.Context) (err error) {
		s.addr, err = Listen(s, "tcp", "127.0.0.1:0", s, nil)
		return err
	})
})

func (s *tally) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/slow" {
		w.(http.Flusher).Flush()
		select {
		case <-s.step:
		case <-r.Context().Done():
		}
	}
	s.Done.Add(1)
	fmt.Fprint(w, s.Done.Get())
}

func TestStateIsCopiedOnlyBetweenRequests(t *testing.T) {
	root, old := kin.NewRoot(), kin.New[tally]()
	t.Cleanup(func() { must(t, kin.Close(context.Background(), root)) })
	old.step = make(chan struct{})
	must(t, kin.Add(t.Context(), root, "s", old))
	replace := func(patience time.Duration) error {
		kin.Provide(root, kin.Deadlines{Quiet: patience})
		var c kin.Change
		return errors.Join(c.Replace(old, kin.New[tally]()), c.Commit(t.Context()))
	}
	slow := get(t, dial(t, old.addr), "/slow")
	if err := replace(10 * time.Millisecond); !errors.Is(err, kin.ErrInUse) || kin.StateOf(old) != kin.Realized {
		t.Fatalf("the change gave %v, and left the object %v", err, kin.StateOf(old))
	}
	if err := kin.SaveState(t.Context(), root, io.Discard); !errors.Is(err, kin.ErrInUse) {
		t.Errorf("the save gave %v", err)
	}
	expect(t, get(t, dial(t, old.addr), "/"), "HTTP/1.1 200 1")

	replaced := make(chan error)
	go func() { replaced <- replace(time.Minute) }()
	close(old.step)
	expect(t, slow, "HTTP/1.1 200 2")
	expect(t, get(t, dial(t, old.addr), "/"), "HTTP/1.1 200 3")
	must(t, <-replaced)
	expect(t, get(t, dial(t, old.addr), "/"), "HTTP/1.1 200 4")
}

type soleServer struct{ server }

var _ = kin.Define("test-sole-server", func(c *kin.Def[soleServer]) { c.Exclusive() })

func TestStreamGetsItsGraceAfterASwapThatItFailed(t *testing.T) {
	root, s := kin.NewRoot(), kin.New[soleServer]()
	kin.Provide(root, socket.Grace(time.Millisecond))
	kin.Provide(root, slog.New(slog.DiscardHandler))
	kin.Provide(root, kin.Deadlines{Drain: 10 * time.Millisecond})
	must(t, kin.Add(t.Context(), root, "s", s))
	get(t, dial(t, s.addr), "/stream")
	var c kin.Change
	if err := errors.Join(c.Replace(s, kin.New[soleServer]()), c.Commit(t.Context())); !errors.Is(err, kin.ErrInUse) {
		t.Errorf("the swap gave %v", err)
	}
	kin.Provide(root, kin.Deadlines{})
	must(t, kin.Close(t.Context(), root))
}
