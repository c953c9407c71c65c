package classes

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
)

const batchSize = 1000

// A batch is the body of one request. Once it has been tried it never changes, so
// by its key a server can tell a repeat whose first answer was lost.
type batch struct {
	key   string
	lines []byte
	count int
}

// A queue holds metrics until they are done with. Its zero value is empty.
type queue struct {
	mu      sync.Mutex
	batches []*batch
	open    *batch // the last one, while it may grow
	count   int
}

func (q *queue) len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.count
}

func (q *queue) add(m Metric, limit int) error {
	line, err := json.Marshal(m)
	if err != nil {
		return err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.count >= limit {
		return fmt.Errorf("the queue is full, with %d metrics", q.count)
	}
	if q.open == nil || q.open.count == batchSize {
		q.open = &batch{key: rand.Text()}
		q.batches = append(q.batches, q.open)
	}
	q.open.lines = append(append(q.open.lines, line...), '\n')
	q.open.count++
	q.count++
	return nil
}

// drain removes each batch that is there now, once f has succeeded with it. It
// stops at the first error. Calls must not overlap.
func (q *queue) drain(f func(*batch) error) error {
	q.mu.Lock()
	batches := slices.Clone(q.batches)
	q.open = nil
	q.mu.Unlock()
	for _, b := range batches {
		if err := f(b); err != nil {
			return err
		}
		q.mu.Lock()
		q.batches[0] = nil
		q.batches, q.count = q.batches[1:], q.count-b.count
		q.mu.Unlock()
	}
	return nil
}

// adopt takes another queue's batch, whatever the limit.
func (q *queue) adopt(b *batch) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.batches, q.open, q.count = append(q.batches, b), nil, q.count+b.count
	return nil
}
