//go:build !unix

package process

import "syscall"

// No process gets this far, as there is no socket for it.

func attributes() *syscall.SysProcAttr { return nil }
func killGroup(int)                    {}

func tetherGroup(int) (untie func(), err error) { return func() {}, nil }
