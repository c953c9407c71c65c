//go:build unix && !linux

package process

import "syscall"

// dieWithParent leaves it to the program, which exits when its socket closes.
func dieWithParent(*syscall.SysProcAttr) {}
