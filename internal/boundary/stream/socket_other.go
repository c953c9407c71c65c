//go:build !unix || aix

package stream

import (
	"errors"
	"fmt"
	"os"
	"runtime"
)

var errNoSockets = fmt.Errorf("%w: process modules do not run on %s; build the module as WebAssembly", errors.ErrUnsupported, runtime.GOOS)

// Pair and Open fail on this system.
func Pair() (*Socket, *os.File, error) { return nil, nil, errNoSockets }
func Open(int) (*Socket, error)        { return nil, errNoSockets }

func readNow(uintptr, []byte) (int, bool) { return 0, false }
func shutdown(uintptr)                    {}
