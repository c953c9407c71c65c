package cli

import (
	"net"
	"os"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// scriptPrograms and scriptCommands are what scripts may use beside
// testscript's own commands. Other test files add to them in init functions.
var (
	scriptPrograms = map[string]func(){"kin": func() { Main() }}
	scriptCommands = map[string]func(*testscript.TestScript, bool, []string){
		"await":     awaitCommand,
		"awaitfile": awaitFileCommand,
		"exits":     exitsCommand,
		"host":      hostCommand,
	}
)

func TestMain(m *testing.M) { testscript.Main(m, scriptPrograms) }

func TestScript(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:           "testdata",
		Cmds:          scriptCommands,
		UpdateScripts: os.Getenv("UPDATE") != "",
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", env.WorkDir)
			env.Setenv("KIN_TIMEOUT", "2m") // the machine may be loaded
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
	})
}

func eventually(ts *testscript.TestScript, what string, done func() bool) {
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			ts.Fatalf("gave up waiting for %s", what)
		}
	}
}

// "await SOCKET" waits until a unix socket accepts, and points KIN_CONNECT at it.
func awaitCommand(ts *testscript.TestScript, _ bool, args []string) {
	eventually(ts, args[0], func() bool { return accepts(ts.MkAbs(args[0])) })
	ts.Setenv("KIN_CONNECT", "unix:"+args[0])
}

func accepts(socket string) bool {
	conn, err := net.Dial("unix", socket)
	return err == nil && conn.Close() == nil
}

// "awaitfile FILE REGEXP" waits until a file matches.
func awaitFileCommand(ts *testscript.TestScript, _ bool, args []string) {
	pattern, err := regexp.Compile("(?m)" + args[1])
	ts.Check(err)
	eventually(ts, args[1]+" in "+args[0], func() bool {
		data, _ := os.ReadFile(ts.MkAbs(args[0]))
		return pattern.Match(data)
	})
}

// "exits CODE PROGRAM ARG..." runs a program that must exit with that code.
func exitsCommand(ts *testscript.TestScript, _ bool, args []string) {
	code, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := err.(interface{ ExitCode() int }); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}
