package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/kin/kin/qmp"
)

const (
	exitOK          = 0
	exitFailed      = 1 // refused, or anything not listed here
	exitUsage       = 2
	exitUnreachable = 3 // no server, no reply in time, or a broken connection
	exitUnsupported = 4 // the server lacks a command
	exitInterrupted = 130
)

// An exitError is an error that chooses the exit code.
type exitError struct {
	code int
	error
}

func (e *exitError) Unwrap() error { return e.error }

// usageErrorf reports a mistake in the command line that a RunE finds.
func usageErrorf(format string, args ...any) error {
	return &exitError{exitUsage, fmt.Errorf(format, args...)}
}

func exitCode(ctx context.Context, err error) int {
	chosen, ok := errors.AsType[*exitError](err)
	_, unclean := errors.AsType[stopError](err)
	switch {
	case err == nil:
		return exitOK
	case unclean:
		return exitFailed
	case interrupted(ctx, err):
		return exitInterrupted
	case ok:
		return chosen.code
	case errors.Is(err, qmp.ErrClosed):
		return exitUnreachable
	case errors.Is(err, qmp.CommandNotFound):
		return exitUnsupported
	}
	return exitFailed
}

// interrupted reports whether err comes of the end of ctx.
func interrupted(ctx context.Context, err error) bool {
	return ctx.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, context.Cause(ctx)))
}
