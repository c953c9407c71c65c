// Package forward is a plugin for the agent: an output that writes to a socket.
//
// The stock agent does not link it in. Import it to do so, or build the program
// in the directory module and name that in a document.
package forward

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/examples/agent/metric"
)

// A Forwarder is the class "tcp-output".
type Forwarder struct {
	metric.Output
	Addr    string        `kin:"addr,required" doc:"the host and port to send lines of JSON to"`
	Timeout time.Duration `kin:"timeout" default:"5s" range:"1ms..20s" doc:"for connecting, and for one write"`
	Limit   int           `kin:"limit" default:"100000" range:"1.." doc:"how many metrics may wait; more are refused"`
	Sent    kin.Counter   `kin:"sent" doc:"metrics that were written"`

	wake chan struct{}
	conn net.Conn // the goroutine's, and then the last flush's

	mu    sync.Mutex
	lines [][]byte
}

const retryTime = 250 * time.Millisecond

func init() {
	kin.Define("tcp-output", func(c *kin.Def[Forwarder]) {
		c.Doc("writes metrics to a TCP connection, and queues them while it is down")
		c.UserCreatable()
		c.OnInit(func(f *Forwarder) { f.wake = make(chan struct{}, 1) })
		c.OnRealize((*Forwarder).start)
		c.OnDrained((*Forwarder).finish)
		kin.Implement(c, metric.Push, (*Forwarder).push)
	})
}

func (f *Forwarder) push(_ context.Context, m metric.Metric) (kin.Void, error) {
	line, err := json.Marshal(m)
	if err != nil {
		return kin.Void{}, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.lines) >= f.Limit {
		return kin.Void{}, fmt.Errorf("the queue is full, with %d metrics", len(f.lines))
	}
	f.lines = append(f.lines, append(line, '\n'))
	select {
	case f.wake <- struct{}{}:
	default:
	}
	return kin.Void{}, nil
}

func (f *Forwarder) start(context.Context) error {
	kin.Defer(f, f.disconnect)
	kin.Go(f, func(ctx context.Context) error {
		for {
			select {
			case <-f.wake:
				_ = f.deliver(ctx) // what it leaves is for the last flush
			case <-ctx.Done():
				return nil
			}
		}
	})
	return nil
}

// finish runs after the last push, once the goroutine has ended. The successor may
// be in another process, so it sends the rest itself.
func (f *Forwarder) finish(ctx context.Context) error {
	if err := f.deliver(ctx); err != nil {
		return fmt.Errorf("%d metrics were not sent: %w", len(f.lines), err)
	}
	return nil
}

// deliver tries to write what is queued, until that succeeds or ctx ends.
func (f *Forwarder) deliver(ctx context.Context) error {
	for {
		err := f.write(ctx)
		if err == nil || ctx.Err() == nil {
			kin.Degrade(f, err)
		}
		if err == nil {
			return nil
		}
		select {
		case <-time.After(retryTime):
		case <-ctx.Done():
			return err
		}
	}
}

// write removes the queued lines once all of them are written.
func (f *Forwarder) write(ctx context.Context) (err error) {
	f.mu.Lock()
	lines := append(net.Buffers(nil), f.lines...)
	f.mu.Unlock()
	count := len(lines)
	if count == 0 {
		return nil
	}
	if f.conn == nil {
		dialer := net.Dialer{Timeout: f.Timeout}
		if f.conn, err = dialer.DialContext(ctx, "tcp", f.Addr); err != nil {
			return err
		}
	}
	f.conn.SetWriteDeadline(time.Now().Add(f.Timeout))
	if _, err := lines.WriteTo(f.conn); err != nil {
		f.disconnect()
		return err
	}
	f.Sent.Add(uint64(count))
	f.mu.Lock()
	defer f.mu.Unlock()
	f.lines = append([][]byte(nil), f.lines[count:]...)
	return nil
}

func (f *Forwarder) disconnect() (err error) {
	if f.conn != nil {
		err, f.conn = f.conn.Close(), nil
	}
	return err
}
