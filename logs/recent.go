package logs

import (
	"log/slog"
	"slices"
	"strings"
	"sync"
)

// A ring holds the latest records that fit in MaxKept.
type ring struct {
	mu      sync.Mutex
	records []Record // only appended to and cut at the front, so a reader needs no copy
	size    int
	last    uint64
}

func (r *ring) add(record Record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.last++
	record.Number = r.last
	r.records = append(r.records, record)
	r.size += record.size()
	if r.size <= MaxKept {
		return
	}
	// An eighth goes at once, to pay for the copy that lets go of their memory.
	kept := r.records
	for r.size > MaxKept-MaxKept/8 {
		r.size -= kept[0].size()
		kept = kept[1:]
	}
	r.records = append(make([]Record, 0, len(r.records)), kept...)
}

// A Query chooses among the records that a [Log] has kept.
type Query struct {
	Path  string      `kin:"path,optional" doc:"a canonical path: keep its records and those from below it"`
	Level *slog.Level `kin:"level,optional" doc:"keep those of this level or higher"`
	After uint64      `kin:"after,optional" doc:"keep those with a higher number; to follow a log, give the last of the previous page"`
	Limit int         `kin:"limit,optional" range:"0.." doc:"keep only this many of the newest; 0 keeps all"`
}

// A Page is the answer to a [Query]. Do not change the attributes of its records.
type Page struct {
	Records []Record `kin:"records" doc:"oldest first"`
	Last    uint64   `kin:"last" doc:"the number of the newest record in the log, chosen or not"`
	Missed  uint64   `kin:"missed,optional" doc:"how many records since after, of any path, have been forgotten"`
}

// Read returns recent records, including those that the writer never got. They
// go by path, so an object's predecessors and a removed object have theirs too.
func (l *Log) Read(q Query) Page {
	l.recent.mu.Lock()
	records, last := l.recent.records, l.recent.last
	l.recent.mu.Unlock()

	page, forgotten := Page{Last: last}, last-uint64(len(records))
	if q.After < forgotten {
		page.Missed = forgotten - q.After
	}
	top := strings.TrimSuffix(q.Path, "/")
	for _, r := range slices.Backward(records) {
		if r.Number <= q.After || q.Limit > 0 && len(page.Records) == q.Limit {
			break
		}
		below, within := strings.CutPrefix(r.Path, top)
		if (top == "" || within && (below == "" || below[0] == '/')) && (q.Level == nil || r.Level >= *q.Level) {
			page.Records = append(page.Records, r)
		}
	}
	slices.Reverse(page.Records)
	return page
}
