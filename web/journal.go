package web

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kin/kin/config"
	"github.com/kin/kin/qmp"
	"github.com/kin/kin/visit"
	"github.com/kin/kin/visit/jsonvisit"
)

const (
	journalLength = 500
	maxValueSize  = 2048 // of a value in the journal, as JSON
	// A poll is short so that it doubles as a heartbeat, and so that many tabs
	// share the six connections that a browser gives a host.
	pollWait = time.Second
)

// A record is a change in the journal.
type record struct {
	qmp.Change
	Seq   int64
	First int64 // the Seq of the first change that it stands for
	At    int64 // Unix milliseconds
	Count int   // of changes in quick succession, of which this is the last

	TooLong, OldTooLong bool `kin:",optional"` // the value was left out
}

// A journal holds the latest changes, for all pages together.
type journal struct {
	id       string       // tells a page that the process is a new one
	began    atomic.Int64 // Unix milliseconds, at the first poll
	lastPoll atomic.Int64 // Unix nanoseconds; 0 before the first

	mu        sync.Mutex
	records   []record
	seq       int64
	structure int64 // the Seq of the last change to objects, links or health
	grown     chan struct{}
}

func (j *journal) add(c qmp.Change) {
	r := record{Change: c, At: c.Time.UnixMilli(), Count: 1}
	r.Value, r.TooLong = unlessLong(c.Value)
	r.Old, r.OldTooLong = unlessLong(c.Old)
	r.TooLong, r.OldTooLong = r.TooLong || c.Length > 0, r.OldTooLong || c.Length > 0
	j.mu.Lock()
	defer j.mu.Unlock()
	j.seq++
	r.Seq, r.First = j.seq, j.seq
	if c.Kind != qmp.ChangeValue || mayRefer(c.Value) {
		j.structure = j.seq
	}
	// A busy counter takes one record, and so does not push out the others.
	for i := len(j.records) - 1; i >= max(0, len(j.records)-64) && (c.Kind == qmp.ChangeValue || c.Kind == qmp.ChangeGap); i-- {
		if old := &j.records[i]; old.Kind == c.Kind && old.Path == c.Path && old.Name == c.Name && r.At-old.At < 3000 {
			r.First, r.Count, r.Dropped = old.First, old.Count+1, old.Dropped+c.Dropped
			r.Old, r.OldTooLong = old.Old, old.OldTooLong
			j.records = slices.Delete(j.records, i, i+1)
			break
		}
	}
	j.records = append(j.records[max(0, len(j.records)+1-journalLength):], r)
	if j.grown != nil {
		close(j.grown)
		j.grown = nil
	}
}

func unlessLong(v *visit.Node) (_ *visit.Node, tooLong bool) {
	if v == nil {
		return nil, false
	}
	if data, _ := jsonvisit.Append(nil, v); len(data) > maxValueSize {
		return nil, true
	}
	return v, false
}

// mayRefer reports whether a value could be that of a link or a list of objects.
func mayRefer(v *visit.Node) bool {
	return v == nil || v.Kind == visit.NodeList || v.Kind == visit.NodeString && (v.Text == "" || v.Text[0] == '/')
}

type pollArgs struct {
	Journal string // of the previous reply; any other is answered at once
	Since   int64
}

type pollReply struct {
	Server    string
	Kin       bool
	Write     bool
	Rollback  bool
	Journal   string
	Seq       int64
	Structure int64
	Began     int64 // when the journal did, in Unix milliseconds
	Records   []record

	Failed, Degraded int // objects

	Revision  uint64 // 0 if the program takes no documents
	LastApply time.Time
	Trial     *config.Trial
	Rejected  *config.Rejection // the latest apply that did not take effect
}

// poll returns the records after a.Since, waiting a moment if there are none.
func (s session) poll(ctx context.Context, a pollArgs) (pollReply, error) {
	j := &s.inspector.journal
	if err := s.follow(ctx); err != nil {
		return pollReply{}, err
	}
	if a.Journal == j.id {
		select {
		case <-j.after(a.Since):
		case <-time.After(pollWait):
		case <-s.client.Done():
		case <-ctx.Done():
		}
	} else {
		a.Since = 0
	}
	// This also tells if the server has stalled, which leaves its connection open.
	status, err := s.applies.Get(ctx)
	if err != nil {
		return pollReply{}, err
	}
	health, err := s.health.Get(ctx)
	if err = cmp.Or(err, s.client.Err()); err != nil {
		return pollReply{}, err
	}
	var rejected *config.Rejection
	if list := status.Rejections; list != nil && len(*list) > 0 {
		rejected = &(*list)[len(*list)-1]
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	return pollReply{
		Server: s.name, Kin: s.isKin, Write: s.inspector.options.Write, Rollback: s.inspector.options.Rollback,
		Journal: j.id, Seq: j.seq, Structure: j.structure, Began: j.began.Load(),
		Failed: health.Failed, Degraded: health.Degraded,
		Revision: status.Revision, LastApply: status.LastTime, Trial: status.Trial, Rejected: rejected,
		Records: slices.DeleteFunc(slices.Clone(j.records), func(r record) bool { return r.Seq <= a.Since }),
	}, nil
}

// after returns a channel that is closed once there is a record after seq.
func (j *journal) after(seq int64) <-chan struct{} {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.seq > seq {
		done := make(chan struct{})
		close(done)
		return done
	}
	if j.grown == nil {
		j.grown = make(chan struct{})
	}
	return j.grown
}
