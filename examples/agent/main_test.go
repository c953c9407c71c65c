//go:build unix

package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/kin/kin/config"
	"github.com/kin/kin/examples/agent/classes"
	"github.com/kin/kin/qmp"
)

// The test binary stands in for the agent when it runs itself.
func TestMain(m *testing.M) {
	if os.Getenv("AGENT_TEST_MAIN") != "" {
		main()
	}
	os.Exit(m.Run())
}

func agent(t *testing.T, args ...string) *exec.Cmd {
	self, err := os.Executable()
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, self, args...)
	cmd.Env = append(os.Environ(), "AGENT_TEST_MAIN=1")
	return cmd
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out waiting for ", what)
		}
	}
}

// TestDemo does what the agent suggests.
func TestDemo(t *testing.T) {
	cmd := agent(t)
	out, _ := cmd.StdoutPipe()
	must(t, cmd.Start())
	var dir string
	for lines := bufio.NewScanner(out); dir == "" && lines.Scan(); {
		switch words := strings.Fields(lines.Text()); {
		case len(words) == 5 && words[1] == "listens":
			conn, err := net.Dial(words[3], words[4])
			must(t, err)
			fmt.Fprintf(conn, "%s:1|c\n", words[3])
			conn.Close()
		case len(words) == 2 && words[0] == "cd":
			dir = words[1]
		}
	}
	if dir == "" {
		t.Fatal("it named no folder")
	}
	must(t, os.WriteFile(filepath.Join(dir, "app.log"), []byte("log:1|c\n"), 0o600))
	eventually(t, "three metrics", func() bool {
		text, _ := os.ReadFile(filepath.Join(dir, "metrics.jsonl"))
		return bytes.Count(text, []byte("\n")) == 3
	})
	cmd.Process.Signal(os.Interrupt)
	must(t, cmd.Wait())
}

// A tally counts how often each metric has arrived.
type tally struct {
	mu     sync.Mutex
	counts map[string]float64
}

func (c *tally) read(t *testing.T, r io.Reader) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for lines := json.NewDecoder(r); lines.More(); {
		var m classes.Metric
		if err := lines.Decode(&m); err != nil {
			t.Error(err)
			return
		}
		c.counts[m.Name] += m.Value
	}
}

func (c *tally) expectOnce(t *testing.T, where string, names []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var wrong []string
	for _, name := range names {
		if c.counts[name] != 1 {
			wrong = append(wrong, fmt.Sprintf("%s came %v times", name, c.counts[name]))
		}
	}
	if wrong != nil || len(c.counts) != len(names) {
		t.Errorf("%s has %d of %d metrics; %d are wrong: %v", where, len(c.counts), len(names), len(wrong), wrong[:min(len(wrong), 10)])
	}
}

// pipeline returns a document. Each bit of variant changes one object in a way
// that replaces it.
func pipeline(variant int, udp, tcp net.Addr, url string) string {
	pick := func(bit int, a, b string) string { return []string{a, b}[variant>>bit&1] }
	address := func(bit int, a net.Addr) string {
		if a == nil {
			return "127.0.0.1:0"
		}
		return pick(bit, a.String(), strings.Replace(a.String(), "127.0.0.1", "[::ffff:127.0.0.1]", 1))
	}
	return fmt.Sprintf(`kin: 1
objects:
  udp: {type: statsd-input, network: udp, addr: %q, out: totals}
  tcp: {type: statsd-input, network: tcp, addr: %q, out: totals}
  log: {type: tail-input, path: app.log, every: %s, out: totals}
  totals: {type: aggregator, every: %s, out: [file, web]}
  file: {type: file-output, path: %s}
  web: {type: http-output, url: %q, every: %s}
`, address(0, udp), address(1, tcp), pick(2, "1ms", "1h"), pick(3, "2ms", "1h"), pick(4, "a.jsonl", "b.jsonl"), url, pick(5, "1ms", "20ms"))
}

func TestEachMetricArrivesOnce(t *testing.T) {
	posted := tally{counts: map[string]float64{}}
	var down atomic.Bool
	var requests, refusals atomic.Int64
	destination := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch requests.Add(1); {
		case !down.Load():
			posted.read(t, r.Body)
			time.Sleep(3 * time.Millisecond) // so that outputs are replaced with a batch in flight
		case refusals.Add(1)%2 == 0:
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			panic(http.ErrAbortHandler)
		}
	}))
	defer destination.Close()

	t.Chdir(t.TempDir())
	must(t, os.WriteFile("agent.yaml", []byte(pipeline(0, nil, nil, destination.URL)), 0o600))
	var stderr bytes.Buffer
	cmd := agent(t, "run", "agent.yaml", "--qmp", "unix:qmp")
	cmd.Stderr = &stderr
	must(t, cmd.Start())
	var client *qmp.Client
	eventually(t, "the agent to start", func() bool {
		client, _ = qmp.Dial(t.Context(), "unix:qmp", nil)
		return client != nil
	})
	defer client.Close()
	dial := func(network string) net.Conn {
		bound, err := agent(t, "get", network, "bound", "--connect", "unix:qmp").Output()
		must(t, err)
		conn, err := net.Dial(network, strings.TrimSpace(string(bound)))
		must(t, err)
		return conn
	}
	udp, tcp := dial("udp"), dial("tcp")
	defer udp.Close()
	log, err := os.Create("app.log")
	must(t, err)
	defer log.Close()

	var sent []string
	next := func(kind string) string {
		sent = append(sent, fmt.Sprint(kind, ".", len(sent)))
		return sent[len(sent)-1] + ":1|c\n"
	}
	write := func(w io.Writer, text string) {
		_, err := io.WriteString(w, text)
		must(t, err)
	}
	// during sends metrics by every way while f runs. The open connection and the
	// file are in mid-line when it begins.
	during := func(f func()) {
		stream, file := next("split"), next("half")
		write(tcp, stream[:4])
		write(log, file[:4])
		var running sync.WaitGroup
		defer running.Wait()
		running.Go(f)
		for range 8 {
			write(udp, next("udp"))
			brief, err := net.Dial("tcp", tcp.RemoteAddr().String())
			must(t, err)
			write(brief, next("brief"))
			brief.Close()
			time.Sleep(200 * time.Microsecond)
		}
		running.Wait()
		write(tcp, stream[4:]+next("tcp"))
		write(log, file[4:]+next("log"))
	}

	variant := 0
	for i := range 200 {
		down.Store(i/25%3 == 1)
		// Every eighth replaces all six objects, and the others a mix of them.
		proposed, failing := variant^(i*37%63+1), i%4 == 3
		if i%8 == i/8%8 {
			proposed = variant ^ 63
		}
		text := pipeline(proposed, udp.RemoteAddr(), tcp.RemoteAddr(), destination.URL)
		if failing {
			// It is realized last, so all the others are up and must be rolled back.
			text += "  bad: {type: tail-input, path: ., out: totals}\n"
		} else {
			variant = proposed
		}
		during(func() {
			source, err := config.ReadSource("agent.yaml", strings.NewReader(text))
			if err == nil {
				_, err = qmp.ApplyDocument.Call(t.Context(), client, qmp.ApplyArgs{Source: source})
			}
			if failing != (err != nil) || failing && !strings.Contains(err.Error(), "not a regular file") {
				t.Errorf("apply %d: %v", i, err)
			}
		})
	}

	// At the signal the destination is down, and metrics are in every queue.
	during(func() {})
	for range 50 {
		write(udp, next("last"))
	}
	must(t, cmd.Process.Signal(syscall.SIGTERM))
	write(tcp, next("late"))
	tcp.Close()
	before := refusals.Load()
	eventually(t, "a retry", func() bool { return refusals.Load() > before+3 })
	down.Store(false)
	if err := cmd.Wait(); err != nil {
		t.Errorf("%v: %s", err, stderr.Bytes()[max(0, stderr.Len()-2000):])
	}

	posted.expectOnce(t, "the server", sent)
	written := tally{counts: map[string]float64{}}
	for _, name := range []string{"a.jsonl", "b.jsonl"} {
		text, err := os.ReadFile(name)
		must(t, err)
		written.read(t, bytes.NewReader(text))
	}
	written.expectOnce(t, "the file", sent)
	t.Logf("%d metrics, %d requests, %d refused", len(sent), requests.Load(), refusals.Load())
}
