// Package limits tries the limits of docs/limits.md on a host whose memory and
// processor time the kernel caps. Sizes are such that quadratic work meets a cap.
package limits

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const (
	KiB = 1 << 10
	MiB = 1 << 20

	memoryCap  = 3072 * MiB
	secondsCap = 60 // of processor time, which other load hardly changes
)

var program string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "limits")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	program = filepath.Join(dir, "host")
	if out, err := exec.Command("go", "build", "-o", program, "./testdata/host").CombinedOutput(); err != nil {
		panic(string(out))
	}
	m.Run()
}

func must(t *testing.T, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

// capped returns a command that runs the program in the current directory.
func capped(t *testing.T, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 10*secondsCap*time.Second)
	script := fmt.Sprintf(`ulimit -c 0 -d %d -t %d && exec "$@"`, memoryCap/KiB, secondsCap)
	cmd := exec.CommandContext(ctx, "bash", append([]string{"-c", script, "bash", program}, args...)...)
	cmd.Env = append(os.Environ(), "KIN_CONNECT=unix:s", "KIN_TIMEOUT=5m", "KIN_WEB_TOKEN="+token, "GOMAXPROCS=2")
	t.Cleanup(func() {
		cancel()
		if s := cmd.ProcessState; s != nil {
			t.Logf("%s took %v", args[0], s.UserTime()+s.SystemTime())
		}
	})
	return cmd
}

const (
	accepted = ""
	token    = "0123456789abcdef"
)

// judge checks that an input was accepted, or refused briefly in the words wanted.
func judge(t *testing.T, want string, refused bool, reply string) {
	if t.Helper(); refused != (want != accepted) || !strings.Contains(reply, want) || refused && len(reply) > 512*KiB {
		t.Errorf("want %q; refused is %v, with %d bytes: %.400s", want, refused, len(reply), reply)
	}
}

// run runs a command on its standard input.
func run(t *testing.T, want string, input io.Reader, args ...string) {
	t.Helper()
	cmd := capped(t, args...)
	var diagnostics strings.Builder
	cmd.Stdin, cmd.Stderr = input, &diagnostics
	if err := cmd.Run(); err != nil && cmd.ProcessState.ExitCode() != 1 && cmd.ProcessState.ExitCode() != 3 {
		t.Fatalf("%v: %.400s", err, &diagnostics)
	}
	judge(t, want, !cmd.ProcessState.Success(), diagnostics.String())
}

// A client writes its requests as they are, past what package qmp would send.
type client struct {
	*testing.T
	conn    net.Conn
	replies *bufio.Reader
}

// A host has an object b, and one client.
type host struct {
	*client
	web string
}

func start(t *testing.T) *host {
	t.Chdir(t.TempDir())
	cmd := capped(t, "run", "--object", "box,id=b", "--qmp", "unix:s", "--module-dir", ".", "--web", "0", "--web-write")
	pipe, err := cmd.StderrPipe()
	must(t, err)
	must(t, cmd.Start())
	h, log := new(host), bufio.NewReader(pipe)
	t.Cleanup(func() {
		cmd.Process.Signal(os.Interrupt)
		rest, _ := io.ReadAll(log)
		if err := cmd.Wait(); err != nil {
			t.Errorf("the host: %v: %.400s", err, rest)
		}
	})
	for h.web == "" {
		line, err := log.ReadString('\n')
		must(t, err)
		_, h.web, _ = strings.Cut(strings.TrimSpace(strings.Replace(line, "$KIN_WEB_TOKEN", token, 1)), "http://")
	}
	h.client = connect(t)
	return h
}

func connect(t *testing.T) *client {
	conn, err := net.Dial("unix", "s")
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	c := &client{t, conn, bufio.NewReader(conn)}
	c.reply() // the greeting
	c.qmp(accepted, "qmp_capabilities")
	return c
}

func (c *client) reply() string {
	for c.Helper(); ; {
		line, err := c.replies.ReadString('\n')
		if must(c.T, err); !strings.HasPrefix(line, `{"event"`) {
			return line
		}
	}
}

// qmp sends a command whose arguments are the parts joined, and judges the reply.
func (c *client) qmp(want, command string, parts ...string) {
	c.Helper()
	for _, part := range append(append([]string{`{"execute":"` + command + `","arguments":{`}, parts...), "}}") {
		_, err := io.WriteString(c.conn, part)
		must(c.T, err)
	}
	reply := c.reply()
	judge(c.T, want, strings.HasPrefix(reply, `{"error"`), reply)
}

var rep = strings.Repeat

// numbered joins n copies of format, in which %[1]d counts from 0 and %[2]d from 1.
func numbered(format string, n int) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, format, i, i+1)
	}
	return b.String()
}

// endless is an input that never ends.
type endless byte

func (e endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(e)
	}
	return len(p), nil
}

// sparse makes a file of zeros that takes no space.
func sparse(t *testing.T, name string, size int64) string {
	must(t, os.WriteFile(name, nil, 0o600))
	must(t, os.Truncate(name, size))
	return name
}
