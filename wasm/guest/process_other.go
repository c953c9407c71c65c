//go:build !unix && !wasip1

package guest

import (
	"errors"
	"io"
)

func openSocket(int) (io.ReadWriteCloser, error) { return nil, errors.ErrUnsupported }
