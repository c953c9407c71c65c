// Package hosttest starts kin programs and QEMU as QMP servers, for the
// end-to-end tests and the benchmarks.
package hosttest

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kin/kin/qmp"
)

// Build compiles a main package of this module, such as internal/twin.
func Build(t testing.TB, pkg string) (program string) {
	t.Helper()
	program = filepath.Join(t.TempDir(), filepath.Base(pkg))
	// The caller is in a nested module, whose go.sum may lack the program's needs.
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/kin/kin").Output()
	if err != nil {
		t.Fatal(err)
	}
	if out, err := exec.Command("go", "build", "-C", strings.TrimSpace(string(dir)), "-o", program, "./"+pkg).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return program
}

// Kin runs a kin program until the test ends, and returns its socket.
func Kin(t testing.TB, program string, args ...string) (socket string) {
	return start(t, func(socket string) *exec.Cmd {
		return exec.Command(program, append([]string{"run", "--qmp", "unix:" + socket}, args...)...)
	})
}

// QEMU runs a paused machine until the test ends, and returns its socket.
func QEMU(t testing.TB, machine string, args ...string) (socket string) {
	return start(t, func(socket string) *exec.Cmd {
		return exec.Command("qemu-system-x86_64", append([]string{"-machine", machine, "-S", "-nodefaults",
			"-display", "none", "-qmp", "unix:" + socket + ",server=on,wait=off"}, args...)...)
	})
}

func start(t testing.TB, command func(socket string) *exec.Cmd) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "qmp") // t.TempDir may be too long for a socket
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	socket := filepath.Join(dir, "s")
	cmd := command(socket)
	cmd.Stderr = t.Output()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan error, 1)
	go func() {
		exited <- cmd.Wait()
		close(exited)
	}()
	t.Cleanup(func() {
		cmd.Process.Kill()
		<-exited
	})
	for limit := time.After(time.Minute); ; {
		if conn, err := net.Dial("unix", socket); err == nil {
			conn.Close()
			return socket
		}
		select {
		case err := <-exited:
			t.Fatalf("%v exited: %v", cmd, err)
		case <-limit:
			t.Fatalf("%v does not listen", cmd)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// Dial returns a client that is closed when the test ends.
func Dial(t testing.TB, socket string) *qmp.Client {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	c, err := qmp.Dial(ctx, "unix:"+socket, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}
