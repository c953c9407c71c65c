// Package wire is the format of the messages between a host and its modules.
// Both sides use it; docs/module-boundary.md describes it.
package wire

import (
	"errors"
	"fmt"
	"strconv"
)

// Version is the newest version of the boundary. A host speaks all from 1, which
// differ in their operations and not in how values are written.
const Version = 2

// CheckVersion refuses a guest that speaks a version which this host does not.
func CheckVersion(v uint32) error {
	if v < 1 || v > Version {
		return fmt.Errorf("built for version %d of the module boundary; this host speaks versions 1 to %d", v, Version)
	}
	return nil
}

// The first byte of a reply says what follows.
const (
	ReplyResult = iota
	ReplyError
	ReplyBoth // an error and then a result, as a method may return; since version 2
)

// MaxMessage is the size limit of a request or reply.
const MaxMessage = 32 << 20

// ErrTooLong refuses a message past MaxMessage.
var ErrTooLong = errors.New("message is longer than the " + strconv.Itoa(MaxMessage>>20) + " MiB that may cross to or from a module")

// ErrMalformed refuses a message that does not follow the format.
var ErrMalformed = errors.New("malformed message")

// The states of a call's context, as the import kin.done reports them.
const (
	Running = iota
	Canceled
	DeadlineExceeded
)
