//go:build unix

package main

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// The test binary stands in for the gateway when it runs itself.
func TestMain(m *testing.M) {
	if os.Getenv("GATEWAY_TEST_MAIN") != "" {
		main()
	}
	os.Exit(m.Run())
}

// TestDemo runs the commands that the gateway suggests.
func TestDemo(t *testing.T) {
	t.Setenv("GATEWAY_TEST_MAIN", "1")
	gateway := exec.CommandContext(t.Context(), os.Args[0])
	out, _ := gateway.StdoutPipe()
	if err := gateway.Start(); err != nil {
		t.Fatal(err)
	}
	var welcome, file string
	var commands []string
	for lines := bufio.NewScanner(out); file == "" && lines.Scan(); {
		line := lines.Text()
		if welcome += line + "\n"; strings.HasPrefix(line, "  ") && strings.Contains(welcome, "Try") {
			commands = append(commands, strings.TrimSpace(line))
		} else if strings.HasPrefix(line, "Edits to") {
			file = strings.Fields(line)[2]
		}
	}
	if len(commands) != 3 || !strings.Contains(welcome, "routes[api] (route)") {
		t.Fatalf("it printed\n%s", welcome)
	}
	get := func(path string) string {
		response, err := http.Get(strings.TrimPrefix(commands[0], "curl ") + path)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return string(body)
	}
	if got := get("") + get("api/"); got != `hello{"from": "backend"}` {
		t.Errorf("got %q", got)
	}
	for _, command := range commands[1:] {
		if out, err := exec.Command("sh", "-c", command).CombinedOutput(); err != nil {
			t.Errorf("%s: %v: %s", command, err, out)
		}
	}
	if got := get(""); got != "changed" {
		t.Errorf("after the set, got %q", got)
	}
	text, _ := os.ReadFile(file)
	os.WriteFile(file, []byte(strings.Replace(string(text), "body: hello", "body: edited", 1)), 0o600)
	for deadline := time.Now().Add(time.Minute); get("") != "edited"; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the edit was not applied")
		}
	}
	gateway.Process.Signal(os.Interrupt)
	if err := gateway.Wait(); err != nil {
		t.Error(err)
	}
}
