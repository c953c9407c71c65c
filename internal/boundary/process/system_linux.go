package process

import "syscall"

// dieWithParent also covers a program that is too stuck to see its socket close.
func dieWithParent(a *syscall.SysProcAttr) { a.Pdeathsig = syscall.SIGKILL }
