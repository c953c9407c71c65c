//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

// The test binary is the tutorial's program when it runs under that name.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "app" {
		main()
	}
	os.Exit(m.Run())
}

// TestTranscript saves the tutorial's documents and runs its commands.
func TestTranscript(t *testing.T) {
	page, err := os.ReadFile("../../docs/tutorial.md")
	if err != nil {
		t.Fatal(err)
	}
	self, _ := os.Executable()
	t.Chdir(t.TempDir())
	if err := os.Symlink(self, "app"); err != nil {
		t.Fatal(err)
	}
	t.Setenv("KIN_CONNECT", "")
	for _, block := range regexp.MustCompile("(?s)```(yaml|console)\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		if block[1] == "yaml" {
			os.WriteFile(strings.Fields(block[2])[1], []byte(block[2]), 0o600) // it starts with "# NAME"
			continue
		}
		for _, step := range strings.Split("\n"+block[2], "\n$ ")[1:] {
			command, want, _ := strings.Cut(step, "\n")
			run(t, command, strings.TrimSpace(want))
		}
	}
}

func run(t *testing.T, command, want string) {
	args := strings.Fields(command)
	switch {
	case args[0] == "export":
		name, value, _ := strings.Cut(args[1], "=")
		t.Setenv(name, value)
	case args[1] == "run":
		host := exec.CommandContext(t.Context(), args[0], args[1:]...)
		if err := host.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { host.Wait() })
		expect(t, "./app get / type --connect unix:app.sock", "container", time.Minute)
	case args[0] == "tail":
		expect(t, command, want, time.Minute)
	default:
		expect(t, command, want, 0)
	}
}

func expect(t *testing.T, command, want string, patience time.Duration) {
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		out, _ := exec.Command("sh", "-c", command).CombinedOutput()
		if strings.TrimSpace(string(out)) == want {
			return
		} else if !time.Now().Before(deadline) {
			t.Fatalf("$ %s\n%swant\n%s", command, out, want)
		}
	}
}
