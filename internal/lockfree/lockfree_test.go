package lockfree

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"
)

func values(l *List[int]) (all []int) {
	l.Each(func(v int) { all = append(all, v) })
	return all
}

func TestListChangesDuringAWalk(t *testing.T) {
	var l List[int]
	remove := []func(){l.Push(0), l.Push(1), l.Push(2)}
	var seen []int
	l.Each(func(v int) {
		seen = append(seen, v)
		if v == 0 {
			remove[0]()
			remove[1]()
			remove[1]()
			remove = append(remove, l.Push(3))
		}
	})
	if !slices.Equal(seen, []int{0, 2}) || !slices.Equal(values(&l), []int{2, 3}) {
		t.Errorf("the walk saw %v and left %v", seen, values(&l))
	}
	remove[3]()
	remove[2]()
	if !l.Empty() {
		t.Errorf("%v is left", values(&l))
	}
}

func TestListKeepsItsElementsUnderOtherWriters(t *testing.T) {
	var l List[int]
	var writers sync.WaitGroup
	for w := range 4 {
		writers.Go(func() {
			for range 500 {
				remove := l.Push(w)
				if !slices.Contains(values(&l), w) {
					t.Error("a walk missed an element")
				}
				remove()
			}
		})
	}
	writers.Wait()
	if !l.Empty() {
		t.Errorf("%v is left", values(&l))
	}
}

// The names have every length that the hash treats apart, and differ in one byte.
func TestNamesMatchAMap(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var names Names[int]
	model := map[string]*int{}
	for step := range 20_000 {
		b := []byte(strings.Repeat("a", r.IntN(40)))
		if len(b) > 0 {
			b[r.IntN(len(b))] += byte(r.IntN(3))
		}
		name := string(b)
		if names.Get(name) != model[name] {
			t.Fatalf("step %d: wrong value for %q", step, name)
		}
		if names.Len() != len(model) {
			t.Fatalf("step %d: %d names, want %d", step, names.Len(), len(model))
		}
		if shrinking := step/5000%2 == 1; r.IntN(3) == 0 || shrinking && r.IntN(100) > 0 {
			names.Delete(name)
			delete(model, name)
		} else {
			model[name] = new(step)
			names.Set(name, model[name])
		}
	}
	if !slices.Equal(slices.Sorted(names.Keys()), slices.Sorted(maps.Keys(model))) {
		t.Error("the keys differ")
	}
	names.Clear()
	if len(slices.Collect(names.Values())) > 0 {
		t.Error("Clear left values")
	}
}

func TestNamesThatStayAreAlwaysFound(t *testing.T) {
	var names Names[int]
	kept := new(1)
	var done atomic.Bool
	var reader sync.WaitGroup
	for i := range 50 {
		names.Set(strconv.Itoa(-i-1), kept)
	}
	reader.Go(func() {
		for i := 0; !done.Load(); i++ {
			if names.Get(strconv.Itoa(-i%50-1)) != kept {
				t.Error("a reader missed a name")
				return
			}
		}
	})
	for range 20 {
		for i := range 1000 {
			names.Set(strconv.Itoa(i), &i)
		}
		for i := range 1000 {
			names.Delete(strconv.Itoa(i))
		}
	}
	done.Store(true)
	reader.Wait()
	if slots := len(*names.slots.Load()); slots > 16*51 {
		t.Errorf("50 names keep %d slots", slots)
	}
}

func TestTableNeverAnswersWrongly(t *testing.T) {
	keys := make([][8]byte, 3000) // close together, so that they collide
	var table Table
	table.Init()
	var reader sync.WaitGroup
	reader.Go(func() {
		for i := range keys {
			if e := table.Find(Key(&keys[i/2])); e != nil && e.Value != unsafe.Pointer(&keys[i/2][1]) {
				t.Error("a reader got another key's value")
			}
		}
	})
	for i := range keys {
		table.Put(Key(&keys[i]), unsafe.Pointer(&keys[i][1]))
		if table.Find(Key(&keys[i/2])) == nil {
			t.Fatalf("key %d was lost", i/2)
		}
	}
	reader.Wait()
	table.Clear()
	if table.Len() != 0 || table.Find(Key(&keys[0])) != nil {
		t.Error("Clear left a key")
	}
}
