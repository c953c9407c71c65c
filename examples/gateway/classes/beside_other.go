//go:build !linux

package classes

import (
	"context"
	"errors"
	"net"
)

// listenBeside has nothing to add where a plain Listen has been refused.
func listenBeside(context.Context, string, net.Listener) (net.Listener, error) {
	return nil, errors.ErrUnsupported
}
