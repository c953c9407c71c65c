// Package logs is the log of a host. It writes records as text or JSON, is not
// held up by a slow reader, and keeps the recent ones to be read by subtree.
//
//	log := logs.New(os.Stderr, logs.Options{})
//	defer log.Flush(ctx)
//	log.Attach(root)
//
// A Go program dies of SIGPIPE when it writes to a closed standard error, unless
// it has asked for that signal with [os/signal.Notify]. The run command has.
package logs

import (
	"context"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/kin/kin"
)

// The bounds on a [Log].
const (
	MaxQueued = 1 << 20  // bytes that wait for the reader; later lines are dropped
	MaxKept   = 4 << 20  // bytes of the records that Read can return; older ones are forgotten
	MaxRecord = 64 << 10 // bytes of text in a Record; the rest is cut

	MaxWait = 100 * time.Millisecond // in each second, for the writer; see [Log.Write]
)

// Once callers have stopped waiting, the log is busy. It then rests for gatherTime
// after a small batch, so that many lines share one write and one goroutine.
const (
	smallBatch = 64 << 10
	gatherTime = 200 * time.Microsecond
)

// Options are the optional parts of a [Log].
type Options struct {
	Level slog.Leveler // the lowest that is logged; info if nil
	JSON  bool         // write as [slog.JSONHandler] does, not as [Record.String]
}

// A Log passes records to a writer, and keeps the recent ones. It is safe for
// concurrent use. It has a goroutine only while there are lines to write.
type Log struct {
	options Options
	out     io.Writer
	recent  ring

	mu       sync.Mutex
	queued   []byte
	spare    []byte        // takes turns with queued
	lines    uint64        // in queued
	skipped  uint64        // lines dropped after those in queued
	dropped  uint64        // lines lost in all
	finished chan struct{} // closed when the goroutine ends; nil if there is none
	patience time.Duration // what is left of MaxWait
	renewed  time.Time     // when that was last whole

	// These belong to the goroutine.
	untold uint64 // lines lost that no notice has counted
	torn   bool   // a write ended within a line
}

// New returns a log that writes to w.
func New(w io.Writer, options Options) *Log {
	if options.Level == nil {
		options.Level = slog.LevelInfo
	}
	return &Log{options: options, out: w}
}

// Attach makes l the logger of a tree, and the [kin.Service] in which QMP and
// package metrics find it.
func (l *Log) Attach(root kin.Instance) {
	kin.Provide(root, l)
	kin.Provide(root, slog.New(l.Handler()))
}

// Handler returns a handler that logs to l. A record belongs to the object that
// its logger's first attribute "path" names, as [kin.Logger] sets it.
func (l *Log) Handler() slog.Handler {
	h := &handler{log: l}
	if l.options.JSON {
		h.json = slog.NewJSONHandler(l, nil)
	}
	return h
}

// Write queues p, which counts as one line, or drops it if [MaxQueued] bytes are
// waiting. Once the writer takes lines again, a record says how many were dropped.
// Write never fails, and what it is given is not kept for [Log.Read].
//
// While the writer keeps up, Write returns after the line is out, so that an exit
// or crash that follows does not lose it. Callers spend up to [MaxWait] of a second
// on that, and then no more until the writer has caught up.
func (l *Log) Write(p []byte) (int, error) {
	finished, patience := l.enqueue(p)
	if patience <= 0 {
		return len(p), nil
	}
	began := time.Now()
	select {
	case <-finished:
	case <-time.After(patience):
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.patience -= time.Since(began)
	return len(p), nil
}

func (l *Log) enqueue(line []byte) (finished <-chan struct{}, patience time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.queued) >= MaxQueued {
		l.skipped++
		l.dropped++
		return nil, 0
	}
	l.queued = append(l.queued, line...)
	l.lines++
	if l.finished == nil {
		if time.Since(l.renewed) >= time.Second {
			l.patience, l.renewed = MaxWait, time.Now()
		}
		l.finished = make(chan struct{})
		go l.drain()
	}
	return l.finished, l.patience
}

// drain writes until the queue is empty.
func (l *Log) drain() {
	for {
		l.mu.Lock()
		batch, lines, skipped, awaited := l.queued, l.lines, l.skipped, l.patience > 0
		if lines == 0 {
			close(l.finished)
			l.finished = nil
			if cap(l.queued)+cap(l.spare) > MaxQueued { // more than a busy log needs; the writer had stalled
				l.queued, l.spare = nil, nil
			}
			l.mu.Unlock()
			return
		}
		l.queued, l.spare, l.lines, l.skipped = l.spare[:0], batch, 0, 0
		l.mu.Unlock()

		l.tellOfLoss()
		if !l.send(batch) {
			l.untold += lines
			l.mu.Lock()
			l.dropped += lines
			l.mu.Unlock()
		}
		l.untold += skipped
		l.tellOfLoss()
		if !awaited && len(batch) < smallBatch {
			time.Sleep(gatherTime)
		}
	}
}

// send reports whether all of p was written. A full disk may take part of a
// line, so the next write begins a new one.
func (l *Log) send(p []byte) bool {
	if l.torn {
		p = append([]byte{'\n'}, p...)
	}
	n, err := l.out.Write(p)
	if n > 0 {
		l.torn = err != nil && p[n-1] != '\n'
	}
	return err == nil
}

func (l *Log) tellOfLoss() {
	if l.untold == 0 {
		return
	}
	r := slog.NewRecord(time.Now(), slog.LevelWarn, "log lines were dropped", 0)
	r.AddAttrs(slog.Uint64("count", l.untold))
	if l.send(l.format(r)) {
		l.untold = 0
	}
}

// Dropped returns how many lines have been lost: because the writer fell behind,
// or in a write that failed.
func (l *Log) Dropped() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.dropped
}

// Flush waits until no line is left to write, or ctx ends. Call it before the
// program exits. The log stays usable.
func (l *Log) Flush(ctx context.Context) error {
	l.mu.Lock()
	finished := l.finished
	l.mu.Unlock()
	if finished == nil {
		return nil
	}
	select {
	case <-finished:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
