package kin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// A tally has state of every kind, and a realize hook that starts afresh.
type tally struct {
	Object
	Size  int          `kin:"size"`
	Limit Var[int]     `kin:"limit" range:"0..99"`
	Login Var[login]   `kin:"login"`
	Token string       `kin:"token,secret"`
	Next  Link[*tally] `kin:"next"`
	Hits  Counter      `kin:"hits" state:""`
	Epoch int          `kin:"epoch,readonly" state:""`

	mu    sync.Mutex
	words map[string][]int `state:""`
	level Var[uint8]       `state:"" default:"3"`
	steps atomic.Int64     `state:""`
	ram   []byte           `state:"memory"`
	key   string           `state:",secret"`

	up, saving, loaded func(context.Context) error
	pauses             []bool
}

type login struct {
	User     string
	Password string `kin:",secret"`
}

func (c *tally) add(word string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.words[word] = append(c.words[word], len(c.words))
	c.Hits.Add(1)
	return nil
}

// A tallyUser only calls a tally.
type tallyUser struct {
	Object
	To Link[*tally] `kin:"to"`
}

// A laterTally is a tally whose state has changed.
type laterTally struct {
	Object
	hits  string `state:""`
	fresh int    `state:"" default:"7"`
}

var (
	tallyClass = Define("t-tally", func(c *Def[tally]) {
		optional := func(f func(context.Context) error, ctx context.Context) error {
			if f == nil {
				return nil
			}
			return f(ctx)
		}
		c.OnRealize(func(c *tally, ctx context.Context) error {
			c.words, c.ram = map[string][]int{}, make([]byte, c.Size)
			Defer(c, func() error { clear(c.words); return nil })
			return optional(c.up, ctx)
		})
		c.OnBeforeSave(func(c *tally, ctx context.Context) error { return optional(c.saving, ctx) })
		c.OnAfterLoad(func(c *tally, ctx context.Context) error { return optional(c.loaded, ctx) })
	})
	_               = Define[tallyUser]("t-tally-user", nil)
	laterTallyClass = Define[laterTally]("t-later-tally", nil)
)

func addTally(t testing.TB, parent Instance, name string, setUp ...func(*tally)) *tally {
	t.Helper()
	c := New[tally]()
	for _, f := range setUp {
		f(c)
	}
	ok(t, Add(bg, parent, name, c))
	return c
}

func userOf(t testing.TB, root *Object, c *tally) *tallyUser {
	u := New[tallyUser]()
	ok(t, u.To.Set(c))
	ok(t, Add(bg, root, "user", u))
	return u
}

func tallyAt(root *Object, path string) *tally {
	c, _ := As[*tally](value(Resolve(root, path)))
	return c
}

func saved(t testing.TB, top Instance) *bytes.Reader {
	t.Helper()
	var b bytes.Buffer
	ok(t, SaveState(bg, top, &b))
	return bytes.NewReader(b.Bytes())
}

func TestCountIsExactThroughReplacements(t *testing.T) {
	root, _ := newTree(t)
	Provide(root, Deadlines{Quiet: time.Minute})
	u := userOf(t, root, addTally(t, root, "c"))
	var calls atomic.Uint64
	var stop atomic.Bool
	var callers sync.WaitGroup
	for i := range 8 {
		callers.Go(func() {
			for ; !stop.Load(); runtime.Gosched() {
				if i == 0 {
					c, held := u.To.Acquire()
					c.Hits.Add(1)
					held.Release()
				} else if err := u.To.Use(bg, func(c *tally) error { c.Hits.Add(1); return nil }); err != nil {
					t.Error(err)
					return
				}
				calls.Add(1)
			}
		})
	}
	for i := range 100 {
		next := New[tally]()
		if i%5 == 0 {
			next.up = failing
			refused(t, replace(bg, u.To.Get(), next), errBoom)
			next = New[tally]()
			saved(t, root)
		}
		ok(t, replace(bg, u.To.Get(), next))
	}
	stop.Store(true)
	callers.Wait()
	is(t, u.To.Get().Hits.Get(), calls.Load())
}

func TestSuccessorStartsWithTheState(t *testing.T) {
	root, _ := newTree(t)
	old := addTally(t, root, "c", func(c *tally) { c.Size, c.Epoch = 2, 4 })
	is(t, old.level.Get(), 3)
	ok(t, join(old.add("a"), old.level.Set(9)))
	old.ram[1], old.key = 5, "k"
	old.saving = func(context.Context) error { old.steps.Store(6); return nil }
	show := func(c *tally) string {
		return fmt.Sprint(c.words, c.level.Get(), c.steps.Load(), c.ram, c.key, c.Epoch, c.Hits.Get())
	}
	const want = "map[a:[0]] 9 6 [0 5]k4 1"

	bad := New[tally]()
	bad.loaded = failing
	refused(t, replace(bg, old, bad), errBoom, "after loading")
	is(t, show(old), want)

	next := New[tally]()
	next.loaded = func(context.Context) error { is(t, show(next), want); return nil }
	ok(t, replace(bg, old, next))
	is(t, show(next), want)
	old.ram[1] = 0
	is(t, next.ram[1], 5)
	refused(t, errOf(Get[any](next, "words")), ErrNoProperty)

	Fail(next, errBoom)
	next.saving = failing
	rebuilt := New[tally]()
	ok(t, replace(bg, next, rebuilt))
	is(t, show(rebuilt), want)

	rebuilt.saving = failing
	refused(t, replace(bg, rebuilt, New[tally]()), errBoom, "save its state")
	is(t, show(rebuilt), want)
}

func TestCallInFlightFailsTheChange(t *testing.T) {
	bubble(t, func(t *testing.T, root *Object) {
		c := addTally(t, root, "c")
		ok(t, c.add("a"))
		_, held := userOf(t, root, c).To.Acquire()
		began := time.Now()
		refused(t, replace(bg, c, New[tally]()), ErrInUse, "/c", "/user (to)", "2s")
		is(t, time.Since(began), 2*time.Second)
		refused(t, SaveState(bg, root, io.Discard), ErrInUse, "/c", "/user (to)")
		held.Release()
		is(t, len(c.words), 1)
		ok(t, replace(bg, c, New[tally]()))
	})
}

func TestChildThatAHookAddsKeepsItsState(t *testing.T) {
	bubble(t, func(t *testing.T, root *Object) {
		maker := func(then func(context.Context) error) *queue {
			q := New[queue]()
			q.up = func(ctx context.Context) error { return join(Add(ctx, q, "c", New[tally]()), then(ctx)) }
			return q
		}
		succeed := func(context.Context) error { return nil }
		first := maker(succeed)
		ok(t, Add(bg, root, "q", first))
		ok(t, tallyAt(root, "/q/c").add("a"))

		_, held := userOf(t, root, tallyAt(root, "/q/c")).To.Acquire()
		refused(t, replace(bg, first, maker(succeed)), ErrInUse, "/q/c")
		is(t, StateOf(held), Realized)
		held.Release()

		refused(t, replace(bg, first, maker(failing)), errBoom)
		is(t, len(tallyAt(root, "/q/c").words), 1)
		ok(t, replace(bg, first, maker(succeed)))
		is(t, len(tallyAt(root, "/q/c").words), 1)
	})
}

func TestStateCrossesVersionsByName(t *testing.T) {
	root, _ := newTree(t)
	old := addTally(t, root, "c")
	old.Hits.Add(12)
	old.saving = func(context.Context) error { t.Error("it was stopped"); return nil }
	refused(t, replace(bg, old, New[laterTally]()), ErrType, `"hits" ("uint64") is now string`, `"words"`, "is gone", "ConvertState")
	old.saving = nil

	converting := freshClass(t, laterTallyClass, func(c *Def[laterTally]) {
		ConvertState(c, "hits", func(l *laterTally, n uint64) error { l.hits = fmt.Sprint(n); return nil })
		for _, name := range []string{"epoch", "words", "level", "steps", "memory", "key"} {
			ConvertState(c, name, func(*laterTally, any) error { return nil })
		}
		c.OnRealize(func(l *laterTally, _ context.Context) error { l.hits = ""; l.fresh++; return nil })
	})
	is(t, converting.StateConversions()[0], StateField{Name: "hits", Type: "uint64"})
	next, _ := As[*laterTally](value(converting.New()))
	ok(t, replace(bg, old, next))
	is(t, fmt.Sprint(next.hits, " ", next.fresh), "12 8")
	ok(t, replace(bg, next, New[part]())) // another thing altogether
}

func TestBadStateTags(t *testing.T) {
	type private struct{ A, b int }
	type (
		setting struct {
			Object
			N int `kin:"n" state:""`
		}
		lossy struct {
			Object
			P private `state:""`
		}
		pointer struct {
			Object
			P []*part `state:""`
		}
		twice struct {
			Object
			A int `state:"b"`
			B int `state:""`
		}
	)
	_ = private{}.b
	panics(t, "only its creator sets", func() { Define[setting](freshName("bad"), nil) })
	panics(t, "unexported field b", func() { Define[lossy](freshName("bad"), nil) })
	panics(t, "only a link", func() { Define[pointer](freshName("bad"), nil) })
	panics(t, `two fields have the state "b"`, func() { Define[twice](freshName("bad"), nil) })
}

// machine makes the tree that the tests of snapshots save and load.
func machine(t testing.TB) (root *Object, a, b *tally) {
	root, _ = newTree(t)
	t.Cleanup(value(Extend(tallyClass, (*Def[tally]).UserCreatable)))
	box := value(EnsureContainer(bg, root, "machine"))
	b = addTally(t, box, "b", func(c *tally) { c.Size = 4 })
	a = addTally(t, box, "a", func(c *tally) { ok(t, c.Next.Set(b)) })
	return root, a, b
}

func plug(t testing.TB, root *Object, name string, size int, next *tally) *tally {
	return addTally(t, value(EnsureContainer(bg, root, "slots")), name, func(c *tally) {
		SetPlugged(c, true)
		c.Size = size
		ok(t, c.Next.Set(next))
	})
}

func TestSaveAndLoad(t *testing.T) {
	from, a, b := machine(t)
	ok(t, errors.Join(a.add("x"), a.Limit.Set(42), a.Login.Set(login{"ann", "hunter2"}), b.Next.Set(nil)))
	b.ram[2], b.key = 7, "hunter2"
	ok(t, plug(t, from, "kept", 1, b).add("k"))
	ok(t, plug(t, from, "resized", 2, b).add("r"))
	ok(t, plug(t, from, "missing", 3, tallyAt(from, "/slots/kept")).Limit.Set(5))
	tallyAt(from, "/slots/missing").ram[2] = 9
	a.saving = func(ctx context.Context) error {
		return a.Next.Use(ctx, func(b *tally) error { return b.add("from a") })
	}
	file := saved(t, value(Resolve(from, "/machine")))
	is(t, bytes.Contains(value(io.ReadAll(file)), []byte("hunter2")), false)

	to, a2, b2 := machine(t)
	ok(t, errors.Join(a2.Next.Set(nil), a2.Login.Set(login{"bob", "other"}), a2.add("gone")))
	b2.key = "mine"
	kept := plug(t, to, "kept", 1, b2)
	plug(t, to, "resized", 8, b2)
	plug(t, to, "extra", 1, b2)
	var heard []int
	a2.Limit.Observe(func(_, now int) { heard = append(heard, now) })
	kept.loaded = func(ctx context.Context) error {
		return kept.Next.Use(ctx, func(b *tally) error { is(t, b.ram[2], 7); return nil })
	}

	before := outline(to)
	a2.loaded = func(context.Context) error { a2.loaded = nil; return errBoom }
	file.Seek(0, io.SeekStart)
	refused(t, LoadState(bg, to, file), errBoom, "/machine/a")
	is(t, fmt.Sprint(a2.words, a2.Limit.Get(), b2.ram, heard, a2.Next.Get() == nil), "map[gone:[0]] 0 [0 0 0 0] [] true")
	is(t, outline(to), before)
	is(t, len(tallyAt(to, "/slots/resized").ram), 8)

	kept.loaded = nil
	file.Seek(0, io.SeekStart)
	ok(t, LoadState(bg, to, file))
	is(t, fmt.Sprint(a2.words, b2.words, b2.ram, heard, a2.Login.Get(), b2.key), "map[x:[0]] map[from a:[0]] [0 0 7 0] [42] {ann other}mine")
	is(t, a2.Next.Get(), b2)
	is(t, tallyAt(to, "/slots/kept"), kept)
	is(t, ChildOf(ChildOf(to, "slots"), "extra"), nil)
	resized, missing := tallyAt(to, "/slots/resized"), tallyAt(to, "/slots/missing")
	is(t, fmt.Sprint(kept.words, resized.words, resized.Size, missing.ram, missing.Limit.Get()), "map[k:[0]] map[r:[0]] 2 [0 0 9] 5")
	is(t, missing.Next.Get(), kept)
	is(t, Plugged(missing) && !Paused(missing), true)
	ok(t, replace(bg, missing, New[tally]()))
	is(t, Plugged(tallyAt(to, "/slots/missing")), true)
}

type strongbox struct {
	Object
	Key Var[string] `kin:"key,secret" state:",secret"`
}

func init() { Define("t-strongbox", func(c *Def[strongbox]) { c.UserCreatable() }) }

func TestLoadCannotInventASecret(t *testing.T) {
	root, _ := newTree(t)
	v := New[strongbox]()
	SetPlugged(v, true)
	ok(t, join(v.Key.Set("hunter2"), Add(bg, root, "v", v)))
	file := saved(t, root)
	ok(t, Remove(bg, v))
	refused(t, LoadState(bg, root, file), nil, "secret")
	is(t, outline(root), "/")
}

func TestBadSnapshotChangesNothing(t *testing.T) {
	from, a, _ := machine(t)
	ok(t, a.add("x"))
	whole := value(io.ReadAll(saved(t, from)))
	to, a2, b2 := machine(t)
	load := func(data []byte) error { return LoadState(bg, to, bytes.NewReader(data)) }
	for n := range whole {
		refused(t, load(whole[:n]), io.ErrUnexpectedEOF, "cut short")
		damaged := bytes.Clone(whole)
		damaged[n] ^= 0x10
		refused(t, load(damaged), nil, "state file")
	}
	addPart(t, b2, "more")
	refused(t, load(whole), ErrType, "different tree", "/machine/b/more")
	ok(t, Remove(bg, ChildOf(b2, "more")))
	ok(t, replace(bg, b2, New[tally]()))
	refused(t, load(whole), ErrType, "different tree", `/machine/b has another "size"`)
	refused(t, LoadState(bg, a2, bytes.NewReader(whole)), ErrType, "different tree")
	is(t, len(a2.words), 0)

	addTally(t, from, "guarded", func(c *tally) { c.Token = "t"; SetPlugged(c, true) })
	other, _, _ := machine(t)
	refused(t, LoadState(bg, other, saved(t, from)), nil, "/guarded", "secret")
}

func TestPause(t *testing.T) {
	class := freshClass(t, tallyClass, func(c *Def[tally]) {
		c.OnPause(func(c *tally, _ context.Context) error { c.pauses = append(c.pauses, true); return nil })
		c.OnResume(func(c *tally, _ context.Context) error { c.pauses = append(c.pauses, false); return nil })
		c.OnRealize(func(c *tally, _ context.Context) error {
			Every(c, time.Second, func(context.Context) error { return c.add("tick") })
			GoPausable(c, func(ctx context.Context) error { c.steps.Add(1); <-ctx.Done(); return ctx.Err() })
			return nil
		})
	})
	bubble(t, func(t *testing.T, root *Object) {
		ok(t, Add(bg, root, "c", value(class.New())))
		show := func() string {
			time.Sleep(1100 * time.Millisecond)
			synctest.Wait()
			c := tallyAt(root, "/c")
			return fmt.Sprint(c.steps.Load(), c.Hits.Get(), c.pauses, Paused(c))
		}
		is(t, show(), "1 1 [] false")
		resume := value(Pause(bg, root))
		saved(t, root)
		is(t, show(), "1 1 [true] true")
		ok(t, replace(bg, tallyAt(root, "/c"), value(class.New())))
		is(t, show(), "1 1 [true] true")
		ok(t, join(resume(bg), resume(bg)))
		is(t, show(), "2 2 [true false] false")

		c := addTally(t, root, "d")
		Go(c, func(ctx context.Context) error { <-ctx.Done(); return nil })
		refused(t, SaveState(bg, root, io.Discard), ErrState, "/d", "GoPausable", "state_test.go")
		is(t, Paused(c), false)
	})
}

func TestPausableGoroutineMaySave(t *testing.T) {
	bubble(t, func(t *testing.T, root *Object) {
		c := addTally(t, root, "c")
		GoPausable(c, func(ctx context.Context) error {
			if c.steps.Add(1) == 1 {
				return SaveState(ctx, root, io.Discard)
			}
			return nil
		})
		synctest.Wait()
		is(t, c.steps.Load(), 2)
		is(t, HealthOf(c).Condition, OK)
	})
}

func TestSnapshotsCopyLittleMemory(t *testing.T) {
	root, _ := newTree(t)
	c := addTally(t, root, "c", func(c *tally) { c.Size = 32 << 20 })
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	ok(t, SaveState(bg, root, io.Discard))
	runtime.ReadMemStats(&after)
	if grown := after.TotalAlloc - before.TotalAlloc; grown > 4<<20 {
		t.Errorf("it allocated %d bytes", grown)
	}
	c.ram[len(c.ram)-1] = 1
	ok(t, c.add("a"))
	file, words := saved(t, root), maps.Clone(c.words)
	c.ram, c.words = nil, nil
	runtime.ReadMemStats(&before)
	ok(t, LoadState(bg, root, file))
	runtime.ReadMemStats(&after)
	if grown := after.TotalAlloc - before.TotalAlloc; grown > 42<<20 {
		t.Errorf("the load allocated %d bytes", grown)
	}
	is(t, c.ram[32<<20-1], 1)
	is(t, fmt.Sprint(c.words), fmt.Sprint(words))
}

// BenchmarkSaveState saves 256 MiB of RAM to a file, beside a copy of that file.
func BenchmarkSaveState(b *testing.B) {
	const size = 256 << 20
	root, _ := newTree(b)
	ram := addTally(b, root, "ram", func(c *tally) { c.Size = size }).ram
	for i := range ram {
		ram[i] = byte(i)
	}
	dir := b.TempDir()
	run := func(name string, write func(*os.File) error) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(size)
			b.ReportAllocs()
			for b.Loop() {
				path := filepath.Join(dir, name)
				os.Remove(path)
				f := value(os.Create(path))
				ok(b, join(write(f), f.Close()))
			}
		})
	}
	run("save", func(f *os.File) error { return SaveState(bg, root, f) })
	run("copy", func(f *os.File) error {
		from := value(os.Open(filepath.Join(dir, "save")))
		defer from.Close()
		return errOf(io.Copy(f, from))
	})
}
