//go:build !linux

package socket

import (
	"errors"
	"syscall"
	"time"
)

// salvageWait is the silence after which a socket counts as empty.
const salvageWait = 20 * time.Millisecond

func mayBeReadable(syscall.RawConn) bool { return true }

// interrupt wakes a connection's reader and writer.
func interrupt(c stream) { c.Close() }

// allowOverlap has nothing to add where a plain bind has been refused.
func allowOverlap(syscall.RawConn, bool) error { return errors.ErrUnsupported }
