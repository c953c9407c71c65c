// Package operating follows docs/operating.md with the gateway, and has promtool
// judge what the examples export.
package operating

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/kin/kin/internal/hosttest"
)

// A machine is a folder and some loopback ports that stand for the manual's.
type machine struct {
	*testing.T
	ctx    context.Context // bounds every wait
	dir    string
	manual string                  // with this machine's paths and ports
	ports  map[string]net.Listener // by the manual's number; held until they are needed
}

func newMachine(t *testing.T, program string) *machine {
	dir, err := os.MkdirTemp("", "op") // t.TempDir may be too long for a socket
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	m := &machine{T: t, ctx: ctx, dir: dir, ports: map[string]net.Listener{}}
	m.check(err)
	t.Cleanup(func() { cancel(); os.RemoveAll(dir) })
	m.check(os.Symlink(hosttest.Build(t, "examples/"+program), filepath.Join(dir, program)))

	pairs := []string{"/usr/local/bin", dir, "/etc/gateway", dir, "/run/gateway", dir}
	for _, port := range []string{"8080", "8081", "9001", "9090"} {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		m.check(err)
		t.Cleanup(func() { l.Close() })
		m.ports[port] = l
		pairs = append(pairs, "127.0.0.1:"+port, l.Addr().String(), ":"+port, l.Addr().String())
	}
	manual, err := os.ReadFile("../../docs/operating.md")
	m.check(err)
	m.manual = strings.NewReplacer(pairs...).Replace(string(manual))
	m.ports["8080"].Close()
	m.ports["9090"].Close()
	m.ports["9001"].Close()
	m.write("gateway.yaml", m.block("yaml", "kin: 1"))
	return m
}

func (m *machine) check(err error) {
	if m.Helper(); err != nil {
		m.Fatal(err)
	}
}

func (m *machine) write(name, text string) {
	m.check(os.WriteFile(filepath.Join(m.dir, name), []byte(text), 0o700))
}

func (m *machine) blocks(language string) (blocks []string) {
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(m.manual, -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

func (m *machine) block(language, holding string) string {
	for _, block := range m.blocks(language) {
		if strings.Contains(block, holding) {
			return block
		}
	}
	m.Fatalf("the manual has no %s with %q", language, holding)
	return ""
}

// start runs a host, which must stop cleanly when the test ends.
func (m *machine) start(args []string, env ...string) *os.Process {
	cmd := exec.Command(filepath.Join(m.dir, filepath.Base(args[0])), args[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr = m.dir, env, m.Output()
	m.check(cmd.Start())
	m.Cleanup(func() {
		cmd.Process.Signal(syscall.SIGTERM)
		defer time.AfterFunc(time.Minute, func() { cmd.Process.Kill() }).Stop()
		if err := cmd.Wait(); err != nil {
			m.Errorf("%v: %v", args, err)
		}
	})
	return cmd.Process
}

func (m *machine) shell(line, input string) (string, error) {
	cmd := exec.CommandContext(m.ctx, "bash", "-c", line)
	cmd.Dir, cmd.Stdin = m.dir, strings.NewReader(input)
	cmd.Env = []string{"PATH=" + m.dir + ":" + os.Getenv("PATH"), "KIN_CONNECT=unix:" + m.dir + "/qmp", "KIN_TIMEOUT=1m", "TZ=UTC"}
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// get waits until the probes answer a path with 200.
func (m *machine) get(path string) string {
	for {
		request, err := http.NewRequestWithContext(m.ctx, "GET", fmt.Sprint("http://", m.ports["9090"].Addr(), path), nil)
		m.check(err)
		if response, err := http.DefaultClient.Do(request); err == nil {
			body, _ := io.ReadAll(response.Body)
			if response.Body.Close(); response.StatusCode == http.StatusOK {
				return string(body)
			}
		}
		m.check(m.ctx.Err())
		time.Sleep(10 * time.Millisecond)
	}
}

func (m *machine) promtool(args, input string) {
	if out, err := m.shell("promtool "+args, input); err != nil {
		m.Errorf("promtool %s: %v\n%s", args, err, out)
	}
}

// startUnit does for the manual's unit what systemd would. It returns a function
// that does "systemctl reload".
func (m *machine) startUnit() (reload func()) {
	socket, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: filepath.Join(m.dir, "notify")})
	m.check(err)
	m.Cleanup(func() { socket.Close() })
	deadline, _ := m.ctx.Deadline()
	socket.SetDeadline(deadline)
	awaitReady := func() {
		for state := make([]byte, 4096); !strings.HasPrefix(string(state), "READY=1"); {
			_, err := socket.Read(state)
			m.check(err)
		}
	}
	unit := strings.ReplaceAll(m.block("ini", "Type=notify-reload"), "\\\n", "")
	command := regexp.MustCompile(`ExecStart=(.*)`).FindStringSubmatch(unit)[1]
	host := m.start(strings.Fields(command), "NOTIFY_SOCKET="+socket.LocalAddr().String())
	awaitReady()
	return func() {
		m.check(host.Signal(syscall.SIGHUP))
		awaitReady()
	}
}

// varying matches what differs from run to run: times, and how far the restarts have come.
var varying = regexp.MustCompile(`\d{4}-\d\d-\d\d[T ][\d:.]+Z?|, \d+ restarts?|, next attempt at [\d:]+`)

func steady(output string) string { return varying.ReplaceAllString(output, "") }

func TestTranscripts(t *testing.T) {
	m := newMachine(t, "gateway")
	reload := m.startUnit()
	for _, step := range strings.Split("\n"+strings.Join(m.blocks("console"), ""), "\n$ ")[1:] {
		line, want, _ := strings.Cut(strings.TrimSuffix(step, "\n")+"\n", "\n")
		switch {
		case line == "systemctl reload gateway":
			reload()
			continue
		case strings.Contains(line, "# once the other program has gone"):
			m.ports["8081"].Close()
		}
		got, _ := m.shell(line, "")
		if steady(got) != steady(want) {
			t.Errorf("$ %s\nprinted\n%swant\n%s", line, got, want)
		}
	}
}

func TestPod(t *testing.T) {
	m := newMachine(t, "gateway")
	type probe struct {
		HTTPGet struct{ Path string } `yaml:"httpGet"`
	}
	var pod struct {
		Spec struct {
			Containers []struct {
				Command   []string
				Readiness probe `yaml:"readinessProbe"`
				Liveness  probe `yaml:"livenessProbe"`
			}
		}
	}
	m.check(yaml.Unmarshal([]byte(m.block("yaml", "kind: Pod")), &pod))
	container := pod.Spec.Containers[0]
	m.start(container.Command)
	m.get(container.Liveness.HTTPGet.Path)
	m.get(container.Readiness.HTTPGet.Path)

	if out, err := m.shell(`gateway add '{"qom-type": "rate-limiter", "id": "l.1", "rate": 1}'`, ""); err != nil {
		t.Fatal(out)
	}
	exported := m.get("/metrics")
	m.promtool("check metrics", exported)
	rules := m.block("yaml", "alert:")
	m.write("rules.yaml", rules)
	m.promtool("check rules rules.yaml", "")
	for _, name := range append(regexp.MustCompile(`kin_\w+`).FindAllString(rules, -1), "rate_limiter_refused_total") {
		if !strings.Contains(exported, "\n"+name) {
			t.Errorf("no %s in\n%s", name, exported)
		}
	}
}

func TestAgentMetrics(t *testing.T) {
	m := newMachine(t, "agent")
	m.write("agent.yaml", fmt.Sprintf(`
kin: 1
objects:
  udp: {type: statsd-input, addr: "127.0.0.1:0", out: totals}
  log: {type: tail-input, path: app.log, out: totals}
  totals: {type: aggregator, out: [file, web]}
  file: {type: file-output, path: metrics.jsonl}
  web: {type: http-output, url: "http://%v/"}
`, m.ports["9001"].Addr()))
	m.start([]string{"agent", "run", "agent.yaml", "--health", m.ports["9090"].Addr().String()})
	m.get("/readyz")
	exported := m.get("/metrics")
	if m.promtool("check metrics", exported); !strings.Contains(exported, `http_output_queued{path="/objects/web",class="http-output"} 0`) {
		t.Errorf("no queue in\n%s", exported)
	}
}
