package qmp

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/kin/kin/visit"
)

// MaxBacklog is how many bytes of events wait for one slow reader. Further
// events are dropped, and a [Gap] takes their place. One event may be larger.
const MaxBacklog = 4 << 20

// Gap stands where events were dropped because the reader fell behind. The
// reader should read again whatever state it follows.
var Gap = NewEvent[GapData]("KIN_GAP")

// GapData is the data of [Gap].
type GapData struct {
	Dropped uint64 `kin:"dropped"`
}

// An Event is the name and data type of an event, declared once for servers
// and clients. It is immutable.
type Event[Data any] struct {
	name string
	data *visit.Type
}

// NewEvent declares an event. It panics unless Data is a struct with a codec.
func NewEvent[Data any](name string) Event[Data] { return Event[Data]{name, structType[Data](name)} }

// Name returns the event's name on the wire.
func (e Event[Data]) Name() string { return e.name }

// Declare lists the event in the schema of s.
func (e Event[Data]) Declare(s *Server) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.events[e.name] = e.data
}

// Emit sends the event to every client of s that has negotiated. It never
// waits for one. It fails only if data cannot be converted.
func (e Event[Data]) Emit(s *Server, data Data) error {
	line, err := e.encode(data)
	if err != nil {
		return err
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	for c := range s.sessions {
		c.events.push(line, len(line))
	}
	return nil
}

type timestamp struct{ Seconds, Microseconds int64 }

func (e Event[Data]) encode(data Data) ([]byte, error) {
	now := time.Now()
	n, err := visit.NodeOf(struct {
		Event     string
		Data      Data
		Timestamp timestamp
	}{e.name, data, timestamp{now.Unix(), int64(now.Nanosecond() / 1000)}})
	if err != nil {
		return nil, fmt.Errorf("event %s: %w", e.name, err)
	}
	if _, empty := any(data).(Empty); empty { // as from QEMU
		n.Members = slices.DeleteFunc(n.Members, func(m visit.Member) bool { return m.Name == "data" })
	}
	return appendMessage(nil, n.Members...)
}

// A Notice is an event as a client receives it. Subscriptions share its Data.
type Notice struct {
	Name string
	Data visit.Node
	Time time.Time
}

// Decode returns the data of n, and whether n is this event.
func (e Event[Data]) Decode(n Notice) (data Data, ok bool) {
	if n.Name != e.name {
		return data, false
	}
	if _, empty := any(data).(Empty); empty {
		return data, true
	}
	data, err := decode[Data](&n.Data)
	return data, err == nil
}

// A backlog holds events for one reader in bounded memory. Once it overflows
// it drops everything until it is drained, so there is one gap, at the end.
type backlog[T any] struct {
	ready chan struct{} // holds a token if there may be something to take

	mu      sync.Mutex
	items   []T
	size    int
	dropped uint64
}

func newBacklog[T any]() *backlog[T] { return &backlog[T]{ready: make(chan struct{}, 1)} }

func (b *backlog[T]) push(item T, size int) {
	b.mu.Lock()
	if b.size >= MaxBacklog {
		b.dropped++
	} else {
		b.items, b.size = append(b.items, item), b.size+size
	}
	b.mu.Unlock()
	wake(b.ready)
}

// dropIfFull counts an event as dropped if push would drop it.
func (b *backlog[T]) dropIfFull() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.size >= MaxBacklog {
		b.dropped++
	}
	return b.size >= MaxBacklog
}

func (b *backlog[T]) take() (items []T, dropped uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	items, dropped = b.items, b.dropped
	b.items, b.size, b.dropped = nil, 0, 0
	return items, dropped
}

func wake(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
