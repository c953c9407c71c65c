//go:build linux

package modules

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/kin/kin/examples/agent/metric"
	"github.com/kin/kin/internal/boundary/contract"
	"github.com/kin/kin/internal/hosttest"
	"github.com/kin/kin/internal/wasmtest"
	"github.com/kin/kin/qmp"
	"github.com/kin/kin/wasm"
)

// An agent is a running one, whose input feeds its plugin, which writes to the test.
type agent struct {
	*testing.T
	cmd    *exec.Cmd
	log    contract.Log
	client *qmp.Client
	input  net.Conn

	mu      sync.Mutex
	arrived map[string]int
}

func startAgent(t *testing.T) *agent {
	t.Chdir("../..")
	const plugin = "./examples/agent/forward/module"
	a, dir := &agent{T: t, arrived: map[string]int{}}, t.TempDir()
	must(t, os.Link(wasmtest.BuildProgram(t, plugin), filepath.Join(dir, "forward")))
	must(t, os.Link(wasmtest.BuildProgram(t, "-ldflags=-X main.version=1.1.0", plugin), filepath.Join(dir, "next")))
	server, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { server.Close() })
	go a.collect(server)

	file, socket, input := filepath.Join(dir, "agent.yaml"), filepath.Join(dir, "q"), filepath.Join(dir, "in")
	must(t, os.WriteFile(file, fmt.Appendf(nil, `kin: 1
modules:
  forward: {exec: ./forward}
objects:
  in: {type: statsd-input, network: unix, addr: %q, out: out}
  out: {type: tcp-output, addr: %q}
`, input, server.Addr()), 0o600))
	a.cmd = exec.Command(wasmtest.BuildProgram(t, "./examples/agent"), "run", file, "--qmp", "unix:"+socket, "--exec-dir", dir)
	a.cmd.Stderr, a.cmd.SysProcAttr = &a.log, &syscall.SysProcAttr{Setpgid: true}
	must(t, a.cmd.Start())
	t.Cleanup(func() {
		a.cmd.Process.Kill()
		a.cmd.Wait()
		if t.Failed() {
			t.Log(a.log.String())
		}
	})
	contract.Eventually(t, "the agent listens", func() bool {
		conn, err := net.Dial("unix", socket)
		if err == nil {
			conn.Close()
		}
		return err == nil
	})
	a.client = hosttest.Dial(t, socket)
	a.input, err = net.Dial("unix", input)
	must(t, err)
	t.Cleanup(func() { a.input.Close() })
	return a
}

func (a *agent) collect(server net.Listener) {
	for {
		conn, err := server.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			for lines := bufio.NewScanner(conn); lines.Scan(); {
				var m metric.Metric
				_ = json.Unmarshal(lines.Bytes(), &m) // a broken line counts for no name
				a.mu.Lock()
				a.arrived[m.Name]++
				a.mu.Unlock()
			}
		}()
	}
}

func (a *agent) send(name string) {
	if _, err := fmt.Fprintf(a.input, "%s:1|c\n", name); err != nil {
		a.Error(err)
	}
}

func (a *agent) count(name string) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.arrived[name]
}

// plugin returns the number of the plugin's process, which must be running.
func (a *agent) plugin() (pid int) {
	modules, err := wasm.ListModules.Call(a.Context(), a.client, qmp.Empty{})
	must(a.T, err)
	for _, m := range modules {
		if m.State == "loaded" {
			pid = m.PID
		}
	}
	if pid == 0 { // to signal 0 would be to signal this test's own group
		a.Fatalf("the plugin does not run: %+v", modules)
	}
	return pid
}

// status returns the fields of /proc/PID/stat from the state on, or nil if the process has ended.
func status(pid int) []string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	_, rest, _ := strings.Cut(string(text), ") ")
	if rest == "" || rest[0] == 'Z' {
		return nil
	}
	return strings.Fields(rest)
}

func TestProcessUpgradesLoseNoMetric(t *testing.T) {
	a := startAgent(t)
	stop, sent := make(chan struct{}), 0
	var sender sync.WaitGroup
	sender.Go(func() {
		for ; sent < 1_000_000; sent++ {
			select {
			case <-stop:
				return
			case <-time.After(200 * time.Microsecond):
				a.send(fmt.Sprint("m", sent))
			}
		}
	})
	for i := range 100 {
		info, err := wasm.UpgradeModule.Call(t.Context(), a.client, wasm.FileArgs{Exec: []string{"next", "forward"}[i%2]})
		if err != nil || info.Version != []string{"1.1.0", "1.0.0"}[i%2] {
			t.Errorf("upgrade %d: version %s, %v", i+1, info.Version, err)
			break
		}
	}
	close(stop)
	sender.Wait()
	a.input.Close()

	// Ctrl-C goes to the whole of the agent's process group.
	plugin := a.plugin()
	must(t, syscall.Kill(-a.cmd.Process.Pid, syscall.SIGINT))
	must(t, a.cmd.Wait())
	for i := range sent {
		contract.Eventually(t, fmt.Sprint("metric ", i, " of ", sent, " has arrived"), func() bool { return a.count(fmt.Sprint("m", i)) > 0 })
		if n := a.count(fmt.Sprint("m", i)); n != 1 {
			t.Fatalf("metric %d arrived %d times", i, n)
		}
	}
	if log := a.log.String(); status(plugin) != nil || strings.Contains(log, "ERROR") || strings.Contains(log, "WARN") {
		t.Error("the plugin is left, or the log has a complaint")
	}
	t.Logf("%d metrics", sent)
}

func TestKilledProcessComesBack(t *testing.T) {
	a := startAgent(t)
	for i := range 20 {
		name, killed, start := fmt.Sprint("after", i), a.plugin(), time.Now()
		must(t, syscall.Kill(killed, syscall.SIGKILL))
		contract.Eventually(t, "the plugin has gone", func() bool { return status(killed) == nil })
		contract.Eventually(t, "metrics flow again", func() bool {
			a.send(name)
			time.Sleep(10 * time.Millisecond)
			return a.count(name) > 0
		})
		t.Logf("kill %d: back in %v", i+1, time.Since(start).Round(time.Millisecond))
		// These start the back-offs afresh, which by themselves would take minutes.
		if i%4 == 3 {
			_, err := wasm.UpgradeModule.Call(t.Context(), a.client, wasm.FileArgs{Exec: []string{"next", "forward"}[i/4%2]})
			must(t, err)
		}
	}
}

func TestCrashLosesNoBacklog(t *testing.T) {
	a := startAgent(t)
	killed := a.plugin()
	must(t, syscall.Kill(killed, syscall.SIGKILL))
	contract.Eventually(t, "the plugin has gone", func() bool { return status(killed) == nil })
	const backlog = 2000
	_, err := fmt.Fprint(a.input, strings.Repeat("backlog:1|c\n", backlog), "last:1|c\n")
	must(t, err)
	contract.Eventually(t, "the last metric has arrived", func() bool { return a.count("last") > 0 })
	if n := a.count("backlog"); n < backlog-1 { // the first call may be the one that finds it gone
		t.Errorf("%d of %d metrics arrived", n, backlog)
	}
}

func TestIdleProcessRestsAndDiesWithItsHost(t *testing.T) {
	a := startAgent(t)
	a.send("one")
	contract.Eventually(t, "it has arrived", func() bool { return a.count("one") > 0 })
	plugin := a.plugin()
	contract.Eventually(t, "it has used no processor time for a second", func() bool {
		const user, system = 11, 12
		before := status(plugin)
		time.Sleep(time.Second)
		after := status(plugin)
		return before[user] == after[user] && before[system] == after[system]
	})
	must(t, syscall.Kill(plugin, syscall.SIGSTOP)) // so that it cannot see its socket close
	must(t, a.cmd.Process.Kill())
	contract.Eventually(t, "the plugin has gone", func() bool { return status(plugin) == nil })
}
