package cli

import (
	"fmt"
	"io"
	"os"
	"os/exec"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"
)

func init() { scriptCommands["terminal"] = terminalCommand }

// "terminal FILE PROGRAM ARG..." starts a program on a terminal of 60 columns,
// and copies what it shows to a file. It is killed when the script ends.
func terminalCommand(ts *testscript.TestScript, _ bool, args []string) {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	ts.Check(err)
	ts.Check(unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	ts.Check(unix.IoctlSetWinsize(int(master.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: 60}))
	n, err := unix.IoctlGetInt(int(master.Fd()), unix.TIOCGPTN)
	ts.Check(err)
	tty, err := os.OpenFile(fmt.Sprint("/dev/pts/", n), os.O_RDWR|unix.O_NOCTTY, 0)
	ts.Check(err)
	defer tty.Close()
	screen, err := os.Create(ts.MkAbs(args[0]))
	ts.Check(err)

	cmd := exec.Command(args[1], args[2:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = ts.MkAbs("."), tty, tty
	for _, key := range []string{"KIN_CONNECT", "KIN_TIMEOUT", "NO_COLOR", "GOCOVERDIR"} {
		cmd.Env = append(cmd.Env, key+"="+ts.Getenv(key))
	}
	ts.Check(cmd.Start())
	go func() {
		io.Copy(screen, master)
		screen.Close()
		master.Close()
	}()
	ts.Defer(func() {
		cmd.Process.Kill()
		cmd.Wait()
	})
}
