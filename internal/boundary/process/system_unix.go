//go:build unix

package process

import "syscall"

// attributes keep a terminal's signals, such as that of Ctrl-C, from the program.
func attributes() *syscall.SysProcAttr {
	a := &syscall.SysProcAttr{Setpgid: true}
	dieWithParent(a)
	return a
}

func killGroup(leader int) { _ = syscall.Kill(-leader, syscall.SIGKILL) } // it fails if the group is empty
