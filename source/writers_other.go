//go:build !linux

package source

import (
	"io/fs"
	"time"
)

// settleTime is how long files must rest before they are read. It is long, as
// nothing else tells that a writer is done.
const settleTime = time.Second

func changeTime(fs.FileInfo) int64 { return 0 }

// writers cannot tell here which files are being written.
type writers struct{}

func (*writers) follow([]string) {}
func (*writers) update()         {}
func (*writers) has(string) bool { return false }
func (*writers) close() error    { return nil }
