package logs

import (
	"iter"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/kin/kin/internal/graph"
)

// A ring holds the latest records that fit in MaxKept. It forgets a chunk at a
// time, so no record is ever moved, and a reader needs no copy of them.
type ring struct {
	mu     sync.Mutex
	chunks []chunk // oldest first
	size   int
	last   uint64
}

type chunk struct {
	records []Record // only appended to
	size    int
}

// A chunk is full at either of these.
const chunkRecords, chunkSize = 128, MaxKept / 32

func (r *ring) add(record Record) {
	size := record.size()
	r.mu.Lock()
	defer r.mu.Unlock()
	if n := len(r.chunks); n == 0 || r.chunks[n-1].full() {
		r.chunks = append(r.chunks, chunk{records: make([]Record, 0, chunkRecords)})
	}
	r.last++
	record.Number = r.last
	c := &r.chunks[len(r.chunks)-1]
	c.records, c.size = append(c.records, record), c.size+size
	for r.size += size; r.size > MaxKept; r.chunks = r.chunks[1:] {
		r.size -= r.chunks[0].size
		r.chunks[0] = chunk{}
	}
}

func (c *chunk) full() bool { return len(c.records) == chunkRecords || c.size >= chunkSize }

// snapshot returns the records, newest first, and the numbers of the oldest and the newest.
func (r *ring) snapshot() (records iter.Seq[Record], first, last uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	chunks, first := slices.Clone(r.chunks), uint64(1)
	if len(chunks) > 0 {
		first = chunks[0].records[0].Number
	}
	return func(yield func(Record) bool) {
		for _, c := range slices.Backward(chunks) {
			for _, record := range slices.Backward(c.records) {
				if !yield(record) {
					return
				}
			}
		}
	}, first, r.last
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
	records, first, last := l.recent.snapshot()
	page, forgotten := Page{Last: last}, first-1
	if q.After < forgotten {
		page.Missed = forgotten - q.After
	}
	top := strings.TrimSuffix(q.Path, "/")
	for r := range records {
		if r.Number <= q.After || q.Limit > 0 && len(page.Records) == q.Limit {
			break
		}
		if (top == "" || graph.Within(r.Path, q.Path)) && (q.Level == nil || r.Level >= *q.Level) {
			page.Records = append(page.Records, r)
		}
	}
	slices.Reverse(page.Records)
	return page
}
