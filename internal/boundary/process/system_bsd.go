//go:build unix && !linux

package process

import "syscall"

// dieWithParent leaves it to the program, which exits when its socket closes.
func dieWithParent(*syscall.SysProcAttr) {}

// tetherGroup does nothing, as only Linux can be told to kill a group.
func tetherGroup(int) (untie func(), err error) { return func() {}, nil }
