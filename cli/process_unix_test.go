//go:build unix

package cli

import (
	"bufio"
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// A realHost is a process whose streams and environment the test chooses.
type realHost struct {
	*exec.Cmd
	t   *testing.T
	ctx context.Context // bounds every wait
}

func newRealHost(t *testing.T, args ...string) *realHost {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	h := &realHost{exec.CommandContext(ctx, "kin", append([]string{"run", "app.yaml", "--qmp", "unix:s"}, args...)...), t, ctx}
	h.Dir, h.Env = t.TempDir(), append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	h.write("app.yaml", "{kin: 1, objects: {a: {type: talker}}}")
	return h
}

func (h *realHost) check(err error) {
	if h.t.Helper(); err != nil {
		h.t.Fatal(err)
	}
}

func (h *realHost) write(name, text string) {
	h.check(os.WriteFile(filepath.Join(h.Dir, name), []byte(text), 0o600))
}

// await runs a client until it succeeds and its output matches.
func (h *realHost) await(pattern string, args ...string) {
	h.t.Helper()
	for {
		client := exec.CommandContext(h.ctx, "kin", append(args, "--connect", "unix:s", "--timeout", "1m")...)
		client.Dir, client.Env = h.Dir, h.Env
		out, err := client.CombinedOutput()
		if err == nil && regexp.MustCompile(pattern).Match(out) {
			return
		}
		if h.ctx.Err() != nil {
			h.t.Fatalf("%v never printed %s: %v", args, pattern, err)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// startOnPipe starts the host, and returns the reading end of its standard error.
func (h *realHost) startOnPipe() *os.File {
	r, w, err := os.Pipe()
	h.check(err)
	defer w.Close()
	h.t.Cleanup(func() { r.Close() })
	h.Stderr = w
	h.check(h.Start())
	return r
}

func (h *realHost) stop() {
	h.t.Helper()
	h.check(h.Process.Signal(syscall.SIGTERM))
	h.check(h.Wait())
}

func TestHostOutlivesItsLog(t *testing.T) {
	for _, reader := range []string{"closed", "stalled"} {
		t.Run(reader, func(t *testing.T) {
			h := newRealHost(t)
			if r := h.startOnPipe(); reader == "closed" {
				r.Close()
			}
			h.await("", "call", "a", "flood", "x")
			h.write("app.yaml", "{kin: 1, objects: {b: {type: talker}}}")
			h.check(h.Process.Signal(syscall.SIGHUP))
			h.await("reloaded app.yaml", "logs", "--tail", "1")
			h.await(`\nkin_log_dropped_lines_total [1-9]`, "metrics")
			h.stop()
		})
	}
}

func init() {
	scriptPrograms["patient"] = func() {
		echoTime = time.Hour
		Main()
	}
}

func TestSecondSignal(t *testing.T) {
	// stopping returns a host that has had one signal, and whose last flush waits.
	stopping := func(t *testing.T, program string) *realHost {
		h := newRealHost(t)
		path, err := exec.LookPath(program)
		h.check(err)
		h.Path, h.Args[0] = path, program
		h.Args = append(h.Args, "--stop-timeout", "1h")
		h.write("app.yaml", "{kin: 1, objects: {a: {type: host-gate, flush: flushed}}}")
		out, err := h.StdoutPipe()
		h.check(err)
		h.check(h.Start())
		h.await("host-gate", "tree")
		h.check(h.Process.Signal(syscall.SIGTERM))
		_, err = bufio.NewReader(out).ReadString('\n')
		h.check(err)
		return h
	}
	t.Run("an echo counts as the first", func(t *testing.T) {
		h := stopping(t, "patient")
		h.check(h.Process.Signal(syscall.SIGTERM))
		h.write("flushed", "")
		h.check(h.Wait())
	})
	t.Run("a later one ends the process", func(t *testing.T) {
		h := stopping(t, "kin")
		go func() {
			for h.Process.Signal(syscall.SIGTERM) == nil {
				time.Sleep(time.Millisecond)
			}
		}()
		h.Wait()
		if status := h.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != syscall.SIGTERM {
			t.Errorf("the host ended with %v", h.ProcessState)
		}
	})
}

func TestFailedStartExitsWithoutALog(t *testing.T) {
	h := newRealHost(t)
	h.write("app.yaml", "{kin: 1, objects: {a: {type: host-gate, start: go}}}")
	h.Args = append(h.Args, "--object", "nothing,id=x")
	h.startOnPipe().Close()
	h.write("go", "")
	if h.Wait(); h.ProcessState.ExitCode() != exitFailed {
		t.Errorf("the host ended with %v", h.ProcessState)
	}
}

func TestSlowReaderHearsWhatItLost(t *testing.T) {
	h := newRealHost(t)
	lines := bufio.NewScanner(h.startOnPipe())
	h.await("", "call", "a", "flood", "x")
	for accounted := 0; accounted != 4000; {
		if !lines.Scan() {
			t.Fatalf("%d of 4000 lines were written or counted", accounted)
		}
		if _, count, ok := strings.Cut(lines.Text(), "log lines were dropped count="); ok {
			n, _ := strconv.Atoi(count)
			accounted += n
		} else if strings.Contains(lines.Text(), "xxx") {
			accounted++
		}
	}
	h.stop()
}

func (h *realHost) listenAsSystemd() *net.UnixConn {
	socket, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: filepath.Join(h.Dir, "n")})
	h.check(err)
	h.t.Cleanup(func() { socket.Close() })
	deadline, _ := h.ctx.Deadline()
	socket.SetDeadline(deadline)
	h.Env = append(h.Env, "NOTIFY_SOCKET="+socket.LocalAddr().String(), "WATCHDOG_USEC=30000")
	return socket
}

func TestSystemd(t *testing.T) {
	h := newRealHost(t)
	socket := h.listenAsSystemd()
	// expect fails unless the next state, apart from the watchdog's, matches.
	expect := func(pattern string) []string {
		t.Helper()
		for buffer := make([]byte, 4096); ; {
			n, err := socket.Read(buffer)
			h.check(err)
			state := string(buffer[:n])
			if m := regexp.MustCompile(`\A` + pattern + `\z`).FindStringSubmatch(state); m != nil {
				return m
			}
			if state != "WATCHDOG=1" {
				t.Fatalf("got %q, want %q", state, pattern)
			}
		}
	}
	h.write("app.yaml", "{kin: 1, objects: {a: {type: host-gate, start: go}}}")
	h.check(h.Start())
	for range 3 { // while it starts, it is alive and not ready
		expect("WATCHDOG=1")
	}
	h.write("go", "")
	expect("READY=1")
	if !accepts(filepath.Join(h.Dir, "s")) {
		t.Error("ready before the socket accepts")
	}
	for _, c := range []struct{ document, status string }{
		{"{kin: 1, objects: {a: {type: nothing}}}", "The last reload was not applied.*"},
		{"{kin: 1, objects: {a: {type: talker}}}", ""},
	} {
		var before unix.Timespec
		h.check(unix.ClockGettime(unix.CLOCK_MONOTONIC, &before))
		h.write("app.yaml", c.document)
		h.check(h.Process.Signal(syscall.SIGHUP))
		if at, _ := strconv.ParseInt(expect(`RELOADING=1\nMONOTONIC_USEC=(\d+)\n`)[1], 10, 64); at < before.Nano()/1000 {
			t.Error("systemd would take this for an earlier reload")
		}
		expect("READY=1\nSTATUS=" + c.status)
	}
	h.check(h.Process.Signal(syscall.SIGTERM))
	expect("STOPPING=1")
	h.check(h.Wait())
}

func TestDeafSystemd(t *testing.T) {
	h := newRealHost(t)
	h.listenAsSystemd()
	h.Env = append(h.Env, "WATCHDOG_USEC=1000") // to fill the socket soon
	h.check(h.Start())
	h.await("", "logs")
	h.check(h.Process.Signal(syscall.SIGHUP))
	h.await("reloaded", "logs")
	h.stop()
}
