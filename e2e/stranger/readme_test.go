package stranger

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
)

// readmeBlocks returns the README's shell blocks, and those under its heading
// about depending on kin apart.
func readmeBlocks(t *testing.T) (trying, depending []string) {
	readme, err := os.ReadFile("../../README.md")
	must(t, err)
	for section := range strings.SplitSeq(string(readme), "\n## ") {
		for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(section, -1) {
			if strings.HasPrefix(section, "Depending on kin") {
				depending = append(depending, block[1])
			} else {
				trying = append(trying, block[1])
			}
		}
	}
	if len(trying) == 0 || len(depending) == 0 {
		t.Fatal("the README has lost its commands")
	}
	return trying, depending
}

// serve starts a command that runs until the test ends, and returns its output
// up to the first line that holds ready.
func serve(t *testing.T, dir, command, ready string) string {
	cmd := exec.Command("bash", "-c", command)
	r, w, err := os.Pipe()
	must(t, err)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, w, w
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	must(t, cmd.Start())
	w.Close()
	lines := bufio.NewScanner(r)
	t.Cleanup(func() {
		syscall.Kill(-cmd.Process.Pid, syscall.SIGINT) // as Ctrl-C does
		r.SetReadDeadline(time.Now().Add(time.Minute))
		for lines.Scan() {
		}
		if lines.Err() != nil {
			t.Errorf("%s does not stop", command)
			syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		}
		cmd.Wait()
		r.Close()
	})
	var out strings.Builder
	for lines.Scan() {
		if out.WriteString(lines.Text() + "\n"); strings.Contains(lines.Text(), ready) {
			return out.String()
		}
	}
	t.Fatalf("%s ended:\n%s", command, &out)
	return ""
}

func TestREADME(t *testing.T) {
	dir := filepath.Join(newcomer(t), "kin")
	t.Setenv("KIN_TIMEOUT", "1m")
	blocks, _ := readmeBlocks(t)
	for command := range strings.Lines(strings.Join(blocks, "")) {
		switch {
		case strings.HasPrefix(command, "go test "): // CI's first step
		case strings.HasPrefix(command, "go run ./examples/gateway "):
			welcome := serve(t, dir, command, "Ctrl-C stops")
			suggested := regexp.MustCompile(`(?m)^  (curl|go run) .*`).FindAllString(welcome, -1)
			if got := sh(t, dir, "export no_proxy='*'\n"+strings.Join(suggested, "\n")); len(suggested) != 3 || !strings.HasPrefix(got, "hello") || !strings.Contains(got, "body: changed") {
				t.Errorf("%s\ngave\n%s", welcome, got)
			}
		case strings.Contains(command, "--qmp"):
			serve(t, dir, command, "serving QMP")
		default:
			sh(t, dir, command)
		}
	}
	if log := sh(t, dir, "cat app.log"); !strings.Contains(log, "now=DEBUG") {
		t.Errorf("the log holds %q", log)
	}
	if out := sh(t, dir, "go run ./examples/board"); out == "" {
		t.Error("the board printed nothing")
	}
}
