package cli

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/rogpeppe/go-internal/testscript"
)

func init() {
	scriptCommands["spawn"] = func(ts *testscript.TestScript, _ bool, args []string) { spawn(ts, args[0], args[1:]) }
	scriptCommands["signal"] = signalCommand
	scriptCommands["reap"] = reapCommand
}

type processKey struct {
	script *testscript.TestScript
	name   string
}

type process struct {
	*exec.Cmd
	exited chan struct{}
}

var processes sync.Map // from processKey to *process

// "spawn NAME PROGRAM ARG..." starts a program whose output goes to NAME.out
// and NAME.err, where awaitfile can follow it. It is killed when the script ends.
func spawn(ts *testscript.TestScript, name string, args []string) *process {
	p := &process{exec.Command(args[0], args[1:]...), make(chan struct{})}
	p.Dir = ts.MkAbs(".")
	for _, key := range append([]string{"PATH", "HOME", "TMPDIR", "GORACE", "GOCOVERDIR", "SYSTEMROOT", "KIN_CONNECT", "KIN_TIMEOUT"}, strings.Fields(ts.Getenv("PASS"))...) {
		p.Env = append(p.Env, key+"="+ts.Getenv(key))
	}
	create := func(suffix string) *os.File {
		f, err := os.Create(ts.MkAbs(name + suffix))
		ts.Check(err)
		ts.Defer(func() { f.Close() })
		return f
	}
	p.Stdout, p.Stderr = create(".out"), create(".err")
	ts.Check(p.Start())
	go func() {
		p.Wait()
		close(p.exited)
	}()
	processes.Store(processKey{ts, name}, p)
	ts.Defer(func() {
		p.Process.Kill()
		<-p.exited
	})
	return p
}

// "host ARG..." spawns "kin run --qmp unix:s ARG..." under the name host, waits
// for its socket and points KIN_CONNECT at it. The variables that $PASS names
// are passed on, as by spawn.
func hostCommand(ts *testscript.TestScript, _ bool, args []string) {
	p := spawn(ts, "host", append([]string{"kin", "run", "--qmp", "unix:s"}, args...))
	eventually(ts, "the host", func() bool {
		if p.hasExited() {
			ts.Fatalf("the host exited: %s", ts.ReadFile("host.err"))
		}
		return accepts(ts.MkAbs("s"))
	})
	ts.Setenv("KIN_CONNECT", "unix:s")
}

func (p *process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

func spawned(ts *testscript.TestScript, name string) *process {
	p, ok := processes.Load(processKey{ts, name})
	if !ok {
		ts.Fatalf("nothing was spawned as %s", name)
	}
	return p.(*process)
}

// "signal NAME INT|TERM|HUP" signals a spawned program.
func signalCommand(ts *testscript.TestScript, _ bool, args []string) {
	signals := map[string]os.Signal{"INT": os.Interrupt, "TERM": syscall.SIGTERM, "HUP": syscall.SIGHUP}
	ts.Check(spawned(ts, args[0]).Process.Signal(signals[args[1]]))
}

// "reap NAME [CODE]" waits for a spawned program to succeed, to exit with the
// code, or with "!" to fail.
func reapCommand(ts *testscript.TestScript, neg bool, args []string) {
	p := spawned(ts, args[0])
	eventually(ts, args[0]+" to exit", p.hasExited)
	want := "0"
	if len(args) > 1 {
		want = args[1]
	}
	if (strconv.Itoa(p.ProcessState.ExitCode()) == want) == neg {
		ts.Fatalf("%s: %v: %s", args[0], p.ProcessState, ts.ReadFile(args[0]+".err"))
	}
}
