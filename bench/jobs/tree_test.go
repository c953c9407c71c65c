//go:build unix

package jobs

import (
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/bench/internal/must"
	"github.com/kin/kin/qmp"
)

func addWorker(parent kin.Instance, name string) *worker {
	w := kin.New[worker]()
	must.Do(kin.Add(ctx, parent, name, w))
	return w
}

func appendParts(w *worker, n int) (parts []*worker) {
	for i := range n {
		parts = append(parts, addWorker(w, fmt.Sprintf("parts[%d]", i)))
	}
	return parts
}

func BenchmarkClose(b *testing.B) {
	once(b, 5000, func(b *testing.B, n int) job {
		h := hostOf(b, n, all("type: runner"))
		return func(int) { must.Do(kin.Close(ctx, h.root)) }
	})
}

// BenchmarkDraining lists n removed objects that are still held.
func BenchmarkDraining(b *testing.B) {
	repeated(b, 1000, func(b *testing.B, n int) job {
		h := newHost(b)
		var removal kin.Change
		for i := range n {
			w := addWorker(h.root, fmt.Sprint("w", i))
			w.Retain()
			b.Cleanup(w.Release)
			must.Do(removal.Remove(w))
		}
		must.Do(removal.Switch(ctx))
		return func(int) { expect(b, "stragglers", len(kin.Draining(h.root)), n) }
	})
}

// BenchmarkShare adds n objects that share a value with all and have one of their own, and closes the tree.
func BenchmarkShare(b *testing.B) {
	once(b, 2000, func(b *testing.B, n int) job {
		h, opened := newHost(b), 0
		open := func() (int, error) { opened++; return opened, nil }
		return func(int) {
			for i := range n {
				w := addWorker(h.root, fmt.Sprint("w", i))
				must.Get(kin.Share(w, -1, open))
				must.Get(kin.Share(w, i, open))
			}
			expect(b, "values opened", opened, n+1)
			must.Do(kin.Close(ctx, h.root))
		}
	})
}

// BenchmarkDeepTree adds each object below the last.
func BenchmarkDeepTree(b *testing.B) {
	once(b, 1000, func(b *testing.B, n int) job {
		h := newHost(b)
		return func(int) {
			var parent kin.Instance = h.root
			for range n {
				parent = addWorker(parent, "w")
			}
		}
	})
}

// watchedList returns a worker whose values are watched, and the count of its list's changes.
func watchedList(b *testing.B) (*worker, *int) {
	w, changes := addWorker(newHost(b).root, "w"), 0
	b.Cleanup(kin.Watch(w, kin.ValueChanged, func(kin.Event) { changes++ }))
	return w, &changes
}

func BenchmarkAppendWatched(b *testing.B) {
	once(b, 1000, func(b *testing.B, n int) job {
		w, changes := watchedList(b)
		return func(int) {
			appendParts(w, n)
			expect(b, "changes", *changes, n)
		}
	})
}

// removeWatched empties a watched list, in the order that arrange gives its items.
func removeWatched(b *testing.B, arrange func(parts []*worker)) {
	once(b, 1000, func(b *testing.B, n int) job {
		w, changes := watchedList(b)
		parts := appendParts(w, n)
		arrange(parts)
		return func(int) {
			for _, part := range parts {
				must.Do(kin.Remove(ctx, part))
			}
			expect(b, "changes", *changes, 2*n)
		}
	})
}

func BenchmarkRemoveWatched(b *testing.B) { removeWatched(b, func([]*worker) {}) }

func BenchmarkRemoveWatchedAtRandom(b *testing.B) { removeWatched(b, shuffle) }

func shuffle(parts []*worker) {
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(parts), reflect.Swapper(parts))
}

// watchRemotely watches the whole tree, as the inspector does.
func watchRemotely(b *testing.B, server *qmp.Server) *qmp.Watch {
	client := must.Get(server.Connect(ctx))
	b.Cleanup(func() { client.Close() })
	return must.Get(client.Watch(ctx, qmp.WatchArgs{Path: "/", Subtree: true}))
}

// awaitValue reads a watch until a property of that name changes.
func awaitValue(w *qmp.Watch, name string) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for must.Get(w.Next(ctx)).Name != name {
	}
}

// BenchmarkAppendWatchedRemotely waits for the client to hear of each item.
func BenchmarkAppendWatchedRemotely(b *testing.B) {
	once(b, 200, func(b *testing.B, n int) job {
		h := newHost(b)
		w, watch := addWorker(h.root, "w"), watchRemotely(b, qmp.NewServer(h.root))
		return func(int) {
			for i := range n {
				addWorker(w, fmt.Sprintf("parts[%d]", i))
				awaitValue(watch, "parts")
			}
		}
	})
}

// BenchmarkRemoveWatchedRemotely empties a list in a random order, and waits for the client to hear of each item.
func BenchmarkRemoveWatchedRemotely(b *testing.B) {
	once(b, 2000, func(b *testing.B, n int) job {
		h := newHost(b)
		parts := appendParts(addWorker(h.root, "w"), n)
		shuffle(parts)
		watch := watchRemotely(b, qmp.NewServer(h.root))
		return func(int) {
			for _, part := range parts {
				must.Do(kin.Remove(ctx, part))
				awaitValue(watch, "parts")
			}
		}
	})
}

// BenchmarkWatchFanOut sets one value, and waits until n clients have it.
func BenchmarkWatchFanOut(b *testing.B) {
	repeated(b, 10, func(b *testing.B, n int) job {
		h := hostOf(b, 100, all("type: worker"))
		o, server, watches := h.object(0), qmp.NewServer(h.root), make([]*qmp.Watch, n)
		for i := range watches {
			watches[i] = watchRemotely(b, server)
		}
		return func(i int) {
			must.Do(kin.Set(o, "limit", 100+i))
			for _, w := range watches {
				awaitValue(w, "limit")
			}
		}
	})
}

// BenchmarkBeginWatch starts and ends a watch of the values of n objects.
func BenchmarkBeginWatch(b *testing.B) {
	repeated(b, 5000, func(b *testing.B, n int) job {
		h := hostOf(b, n, all("type: worker"))
		return func(int) { kin.Watch(h.root, kin.ValueChanged, func(kin.Event) {})() }
	})
}
