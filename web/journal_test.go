package web

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/qmp"
	"github.com/kin/kin/visit"
)

func TestPollReportsChanges(t *testing.T) {
	f := newFixture(t, Options{})
	reply := ask[pollReply](f, "poll", pollArgs{})
	if !reply.Kin || reply.Write || len(reply.Records) != 0 {
		t.Fatalf("the first reply is %+v", reply)
	}
	next := func(err error) record {
		t.Helper()
		must(t, err)
		for range 60 {
			if reply = ask[pollReply](f, "poll", pollArgs{reply.Journal, reply.Seq}); len(reply.Records) > 0 {
				return reply.Records[len(reply.Records)-1]
			}
		}
		panic("no change came")
	}
	if r := next(f.lamp.Level.Set(1<<64 - 1)); r.Path != "/lamp" || r.Name != "level" || r.Value.Text != "18446744073709551615" || r.Old.Text != "0" {
		t.Errorf("a number: %+v", r)
	}
	if r := next(f.lamp.Label.Set(strings.Repeat("x", maxValueSize))); r.Value != nil || !r.TooLong {
		t.Errorf("a long value: %+v", r)
	}
	if reply.Structure != 0 {
		t.Error("values count as changes of structure")
	}
	if r := next(f.lamp.Key.Set("hunter2")); r.Name != "key" || r.Value != nil || r.Old != nil {
		t.Errorf("a secret: %+v", r)
	}
	if r := next(kin.Add(t.Context(), f.root, "box", kin.New[kin.Container]())); r.Path != "/box" || reply.Structure != r.Seq {
		t.Errorf("an addition: %+v", reply)
	}
	if late := ask[pollReply](f, "poll", pollArgs{"of another process", 1000}); len(late.Records) < 4 {
		t.Errorf("a new page is told only %+v", late.Records)
	}
}

func TestJournalIsBounded(t *testing.T) {
	var j journal
	now := time.Now()
	number := func(n int) *visit.Node { return &visit.Node{Kind: visit.NodeNumber, Text: fmt.Sprint(n)} }
	set := func(name string, n int) {
		j.add(qmp.Change{Kind: qmp.ChangeValue, Path: "/a", Name: name, Old: number(n - 1), Value: number(n), Time: now})
	}
	set("rare", 1)
	for i := range 2 * journalLength {
		set("busy", i)
	}
	if r := j.records; len(r) != 2 || r[1].Count != 2*journalLength || r[1].First != 2 || r[1].Old.Text != "-1" || r[1].Value.Text != fmt.Sprint(2*journalLength-1) {
		t.Fatalf("a busy value left %+v", r)
	}
	now = now.Add(time.Minute)
	if set("busy", 0); len(j.records) != 3 {
		t.Errorf("a later change was merged: %+v", j.records)
	}
	for i := range 2 * journalLength {
		set(fmt.Sprint(i), i)
	}
	if len(j.records) != journalLength || j.records[journalLength-1].Seq != j.seq {
		t.Errorf("%d records", len(j.records))
	}
}

func TestFeedingEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		every := func(d time.Duration) stream {
			return stream{next: func(ctx context.Context) (qmp.Change, error) {
				select {
				case <-time.After(d):
					return qmp.Change{Kind: qmp.ChangeAdded}, nil
				case <-ctx.Done():
					return qmp.Change{}, ctx.Err()
				}
			}}
		}
		var j journal
		start := time.Now()
		j.lastPoll.Store(start.UnixNano())
		if flooded := j.feed(t.Context(), every(time.Microsecond)); !flooded || j.seq != burstLimit {
			t.Errorf("a flood: %v after %d changes", flooded, j.seq)
		}
		if flooded := j.feed(t.Context(), every(70*time.Millisecond)); flooded || time.Since(start).Round(time.Minute) != followFor {
			t.Errorf("a trickle that nobody looks at: %v after %v", flooded, time.Since(start))
		}
	})
}
