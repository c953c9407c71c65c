package stream

import (
	"math"
	"runtime/debug"
	"sync"
	"time"
)

// Each message is read into new memory, which its receiver may keep. In a program
// with a small heap, long messages would so start a collection at every third call,
// after which the memory goes back to the system and must be faulted in again.
//
// So while long messages keep coming, the process holds a ballast: unused memory that
// the collector counts as live, and for which it lets as much more garbage gather.

const (
	ballastSize = 32 << 20
	ballastTime = time.Second // that it outlasts the last long message
)

var ballast struct {
	sync.Mutex
	received int // bytes of long messages, since there was last a gap of ballastTime
	held     []byte
	timer    *time.Timer
}

// noteLongMessage takes on the ballast once as much has come, unless the program has a memory limit.
func noteLongMessage(size int) {
	b := &ballast
	b.Lock()
	defer b.Unlock()
	if b.timer == nil {
		b.timer = time.AfterFunc(ballastTime, dropBallast)
	}
	b.timer.Reset(ballastTime)
	if b.received >= ballastSize {
		return
	}
	if b.received += size; b.received >= ballastSize && debug.SetMemoryLimit(-1) == math.MaxInt64 {
		b.held = make([]byte, ballastSize)
	}
}

func dropBallast() {
	ballast.Lock()
	defer ballast.Unlock()
	ballast.received, ballast.held = 0, nil
}
