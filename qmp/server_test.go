package qmp

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/kin/kin/visit"
)

type text struct {
	Text string `kin:",required"`
}

var (
	echo  = NewCommand[text, text]("echo")
	noise = NewEvent[text]("NOISE")
)

func echoServer() *Server {
	s := NewServer(nil)
	echo.Handle(s, func(ctx context.Context, in text) (text, error) {
		switch in.Text {
		case "panic":
			panic("boom")
		case "missing":
			return in, fmt.Errorf("looking: %w", DeviceNotFound)
		case "binary":
			return text{"\xff"}, nil
		case "block":
			<-ctx.Done()
		}
		return in, nil
	})
	return s
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// socketPath is short, as the path of t.TempDir may not be.
func socketPath(t testing.TB) string {
	dir := must(os.MkdirTemp("", "qmp"))
	t.Cleanup(func() { os.RemoveAll(dir) })
	return filepath.Join(dir, "s")
}

func serve(t testing.TB, s *Server, l net.Listener) {
	done := make(chan error)
	go func() { done <- s.Serve(t.Context(), l) }()
	t.Cleanup(func() {
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
}

func serveUnix(t testing.TB, s *Server) string {
	path := socketPath(t)
	serve(t, s, must(Listen("unix:"+path, nil)))
	return path
}

func connect(t testing.TB, s *Server) *Client {
	c := must(s.Connect(t.Context()))
	t.Cleanup(func() { c.Close() })
	return c
}

func TestHandlerFailures(t *testing.T) {
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.DiscardHandler))
	c := connect(t, echoServer())
	for in, want := range map[string]error{"panic": GenericError, "missing": DeviceNotFound, "binary": GenericError, "é😀'": nil} {
		if out, err := echo.Call(t.Context(), c, text{in}); !errors.Is(err, want) || err == nil && out.Text != in {
			t.Errorf("%s: got %q, %v; want %v", in, out, err, want)
		}
	}
	if _, err := c.Execute(t.Context(), "ecko", visit.Node{}); !errors.Is(err, CommandNotFound) || !strings.Contains(err.Error(), `"echo"`) {
		t.Error(err)
	}
}

func TestPipelining(t *testing.T) {
	c := must(Dial(t.Context(), "unix:"+serveUnix(t, echoServer()), nil))
	defer c.Close()
	var wg sync.WaitGroup
	for g := range 4 {
		wg.Go(func() {
			var pending []Pending[text]
			for i := range 500 {
				pending = append(pending, echo.Start(c, text{fmt.Sprint(g, i)}))
			}
			for i, p := range pending {
				if out, err := p.Wait(t.Context()); out.Text != fmt.Sprint(g, i) {
					t.Errorf("%d %d: got %q, %v", g, i, out, err)
				}
			}
		})
	}
	wg.Wait()
}

func TestBlockedCommandStallsOnlyItsClient(t *testing.T) {
	s := echoServer()
	c := connect(t, s)
	before, blocked := echo.Start(c, text{"a"}), echo.Start(c, text{"block"})
	must(before.Wait(t.Context()))
	must(echo.Call(t.Context(), connect(t, s), text{"b"}))
	c.Close()
	if _, err := blocked.Wait(t.Context()); !errors.Is(err, ErrClosed) {
		t.Error(err)
	}
}

func TestStalledClientIsToldOfTheGap(t *testing.T) {
	s := echoServer()
	conn := must(net.Dial("unix", serveUnix(t, s)))
	defer conn.Close()
	io.WriteString(conn, `{"execute":"qmp_capabilities"}`)
	in := newFramer(conn, MaxReplySize, MaxTokens)
	must(in.next(nil))
	must(in.next(nil))

	idle := connect(t, s)
	unread := idle.Subscribe()
	const sent = 3 * MaxBacklog / (64 << 10)
	for range sent {
		noise.Emit(s, text{strings.Repeat("x", 64<<10)})
		must(QueryVersion.Call(t.Context(), idle, Empty{}))
	}
	for name, next := range map[string]func() Notice{
		"socket": func() Notice {
			n, _, _ := readMessage(in)
			return Notice{Name: n.Get("event").Text, Data: *n.Get("data")}
		},
		"subscription": func() Notice { return must(unread.Next(t.Context())) },
	} {
		var got, dropped uint64
		for got+dropped < sent {
			if gap, ok := Gap.Decode(next()); ok {
				dropped += gap.Dropped
			} else {
				got++
			}
		}
		if dropped == 0 || got+dropped != sent {
			t.Errorf("%s: got %d and dropped %d of %d", name, got, dropped, sent)
		}
	}
}

func TestHalfClosedClientGetsItsReplies(t *testing.T) {
	conn := must(net.Dial("unix", serveUnix(t, echoServer()))).(*net.UnixConn)
	defer conn.Close()
	io.WriteString(conn, `{'execute':'qmp_capabilities'}{'execute':'echo','arguments':{'text':'é'}}`)
	conn.CloseWrite()
	if out := string(must(io.ReadAll(conn))); !strings.HasSuffix(out, `{"return":{"text":"\u00E9"}}`+"\r\n") {
		t.Error(out)
	}
}

func TestSilentServer(t *testing.T) {
	near, far := net.Pipe()
	defer far.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if _, err := NewClient(ctx, near); !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "greeting") {
		t.Error(err)
	}
}

// frames lists the messages in r, with "!" for each refusal.
func frames(r io.Reader) (list []string) {
	in := newFramer(r, 64, 16)
	for {
		msg, err := in.next(nil)
		if _, bad := err.(frameError); bad {
			msg = []byte("!")
		} else if err != nil {
			return list
		}
		list = append(list, string(msg))
	}
}

var framings = map[string]string{
	` {'a"\'' : 1 2}[]`: `{"a\"'":1 2 }|[]`,
	"{\"a\xff{}":        `!|{}`,
	"[01]{}":            `!|]|{}`,
	`-1.5e+3,`:          `-1.5e+3 |,`,
	`["` + strings.Repeat("x", 99) + `",{"a":1}]{}`:     `!|{}`,
	`[` + strings.Repeat("{},", 9) + `{"execute":1}]{}`: `!|{}`,
}

func TestFramer(t *testing.T) {
	for in, want := range framings {
		if got := strings.Join(frames(strings.NewReader(in)), "|"); got != want {
			t.Errorf("%q: got %s, want %s", in, got, want)
		}
	}
}

func FuzzFramer(f *testing.F) {
	for in := range framings {
		f.Add(in)
	}
	f.Fuzz(func(t *testing.T, in string) {
		in += "\xff{}" // recovers from anything
		whole, split := frames(strings.NewReader(in)), frames(iotest.OneByteReader(strings.NewReader(in)))
		if fmt.Sprint(whole) != fmt.Sprint(split) || whole[len(whole)-1] != "{}" {
			t.Errorf("whole: %q; a byte at a time: %q", whole, split)
		}
	})
}

func TestOversizedRequestIsRefusedBeforeItEnds(t *testing.T) {
	conn := must(net.Dial("unix", serveUnix(t, echoServer())))
	defer conn.Close()
	go io.WriteString(conn, "["+strings.Repeat(",", MaxTokens))
	in := bufio.NewReader(conn)
	must(in.ReadString('\n'))
	if reply := must(in.ReadString('\n')); !strings.Contains(reply, "exceeds 64 MiB or 2097152 tokens") {
		t.Error(reply)
	}
}
