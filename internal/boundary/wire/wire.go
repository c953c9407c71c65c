// Package wire is the format of the messages between a host and its modules.
// Both sides use it; docs/module-boundary.md describes it.
package wire

import (
	"errors"
	"strconv"
)

// Version changes whenever an old guest would misread a new host.
const Version = 1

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
