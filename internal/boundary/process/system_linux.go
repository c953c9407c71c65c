package process

import (
	"cmp"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// dieWithParent also covers a program that is too stuck to see its socket close.
func dieWithParent(a *syscall.SysProcAttr) { a.Pdeathsig = syscall.SIGKILL }

// tetherGroup has the system kill a process group if this process ends, even by
// SIGKILL: the signal of dieWithParent reaches only the leader. Call untie once the
// group has gone, whatever the error.
//
// When one end of a pipe closes, the owner of the other is sent that end's signal
// for I/O. Both ends are armed, as either may be the first to close.
func tetherGroup(leader int) (untie func(), err error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return func() {}, os.NewSyscallError("pipe2", err)
	}
	for _, end := range ends {
		set := func(command, value int) {
			_, failure := unix.FcntlInt(uintptr(end), command, value)
			err = cmp.Or(err, os.NewSyscallError("fcntl", failure))
		}
		set(unix.F_SETOWN, -leader)
		set(unix.F_SETSIG, int(unix.SIGKILL))
		set(unix.F_SETFL, unix.O_ASYNC)
	}
	return func() {
		unix.Close(ends[0])
		unix.Close(ends[1])
	}, err
}
