//go:build !unix

package process

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"
)

func socketPair() (socket, *os.File, error) {
	return nil, nil, fmt.Errorf("%w: process modules do not run on %s; build the module as WebAssembly", errors.ErrUnsupported, runtime.GOOS)
}

func attributes() *syscall.SysProcAttr { return nil }
func killGroup(int)                    {}
