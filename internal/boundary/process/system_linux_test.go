package process

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"
)

// The test runs itself as the host. The module's child holds a pipe, which ends when it does.
func TestGroupEndsWithAKilledHost(t *testing.T) {
	if fifo := os.Getenv("TEST_HOST_FIFO"); fifo != "" {
		script := `sleep 1; exec >"$0"; sleep 120 & echo; wait` // the pause lets Start tether it
		_, err := Start(context.Background(), Config{
			Path: "/bin/sh", Name: "sh", Args: []string{"-c", script, fifo}, Timeout: time.Minute, Log: slog.Default(),
		})
		t.Fatal("the host was not killed:", err)
	}
	fifo := t.TempDir() + "/fifo"
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	must(syscall.Mkfifo(fifo, 0o600))
	pipe, err := os.OpenFile(fifo, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	must(err)
	defer pipe.Close()
	keepOpen, err := os.OpenFile(fifo, os.O_WRONLY, 0) // until the module has opened it
	must(err)
	defer keepOpen.Close()
	must(pipe.SetReadDeadline(time.Now().Add(time.Minute)))

	host := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	host.Env = append(os.Environ(), "TEST_HOST_FIFO="+fifo)
	must(host.Start())
	defer host.Wait()
	_, err = pipe.Read(make([]byte, 1))
	must(errors.Join(err, keepOpen.Close(), host.Process.Kill()))
	if _, err := pipe.Read(make([]byte, 1)); err != io.EOF {
		t.Errorf("the module's child still runs: %v", err)
	}
}
