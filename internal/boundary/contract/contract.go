// Package contract checks that the classes of package parts behave the same
// whether they are linked in, sandboxed or in a process. It knows them by name only.
package contract

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/boundary/contract/base"
)

// A Way is how the classes run. Where one cannot do what another does, it must give an error.
type Way string

// The ways.
const (
	Linked    Way = "linked"
	Sandboxed Way = "sandboxed"
	Process   Way = "process"
)

// Run runs the suite.
func Run(t *testing.T, way Way) {
	for name, test := range map[string]func(*Fixture){
		"description": description, "plain properties": plainProperties, "live properties": liveProperties,
		"computed property": computedProperty, "links": links, "weak link": weakLink, "signals": signals, "life cycle": lifeCycle,
		"failed realize": failedRealize, "hand-over": handOver, "super": super, "wrappers and subclasses": wrappers,
		"own method": ownMethod, "values": values, "access by name": byName, "errors": errorsCross,
		"cancellation": cancellation, "nested calls": nestedCalls, "references": references, "log": logging, "metrics": metrics,
		"result with error": resultWithError, "refused set": refusedSet, "atomic update": atomicUpdate, "batch": batch,
		"changed": changed, "type info": typeInfo, "family": family, "questions": questions, "services": services,
		"own properties": ownProperties, "children from hooks": childrenFromHooks, "use": use, "use during a swap": useDuringSwap,
		"last flush": lastFlush, "timer": timer, "goroutine": goroutine, "late hand-over": lateHandOver, "shared value": sharedValue,
		"parallel calls": parallelCalls, "health": health, "host's metrics": hostsMetrics, "others' links": othersLinks,
		"parent link": parentLink,
	} {
		t.Run(name, func(t *testing.T) {
			f := NewFixture(t)
			f.way = way
			test(f)
		})
	}
}

func description(f *Fixture) {
	c, err := kin.Lookup("drill")
	f.Must(err)
	hammer, err := kin.Lookup("hammer-drill")
	f.Must(err)
	f.Equal([]any{c.Doc(), c.Parent().Name(), c.UserCreatable(), hammer.Parent() == c, hammer.Final()}, []any{"makes holes", "tool", true, true, true})
	var got []string
	for _, p := range append(c.Properties(), c.Signals()...) {
		if p.Class == c {
			got = append(got, fmt.Sprint(p.Name, " ", p.Kind, " ", p.Label, " ", p.Required, p.Secret, p.ReadOnly, p.Live))
		}
	}
	f.Equal(got, []string{
		"bit plain string true false false false", "serial plain string false false false false",
		"key plain string false true false false", "addr plain Addr false false false false",
		"blades plain list<blade> false false false false", "mode plain mode false false false false",
		"speed var uint64 false false false true", "level var Level false false false true",
		"holes var int false false true false", "spare link link<journal> false false false true",
		"others link list<link<journal>> false false false true", "notes child list<child<journal>> false false false true",
		"turns computed uint64 false false true false", "depth computed int false false false true", "jammed signal int false false true false",
	})
	area, _ := c.Method("area")
	f.Equal([]any{area.Remote, area.Doc, area.Required, area.Impl.Class == c}, []any{true, "multiplies", true, true})
	tool := f.Add("hammer-drill", nil)
	_, err = kin.Call(f.Context(), tool, "chisel", nil)
	f.Equal([]any{kin.Is(tool, "boxed"), strings.Contains(fmt.Sprint(err), "reserved")}, []any{true, true})
}

func plainProperties(f *Fixture) {
	tool := f.New("drill", map[string]any{"key": "k", "addr": "::1", "mode": "fast", "blades": []any{map[string]any{}, map[string]any{"teeth": 9, "mode": "fast"}}})
	f.Equal(get[string](f, tool, "serial"), "S-power tool")
	for name, bad := range map[string]any{"addr": "nowhere", "mode": "warp", "blades": []any{map[string]any{"teeth": 51}}, "bit": 1} {
		if kin.Set(tool, name, bad) == nil {
			f.Errorf("%s took %v", name, bad)
		}
	}
	f.Equal(f.Do(tool, "fields"), "power tool steel S-power tool k ::1 [{3 0} {9 1}] 1 7 INFO 1\n")
	tool.Label = "assigned"
	f.Must(kin.Add(f.Context(), f.Root, "d", tool))
	f.Equal(strings.Fields(f.Do(tool, "fields"))[0], "assigned")
	f.Equal(errors.Is(kin.Set(tool, "bit", "wood"), kin.ErrReadOnly), true)

	bare, err := kin.NewByName("drill")
	f.Must(err)
	f.Equal(get[string](f, bare, "mode"), "slow")
	f.Equal(errors.Is(kin.Add(f.Context(), f.Root, "bare", bare), kin.ErrRequired), true)
}

func liveProperties(f *Fixture) {
	tool := f.Add("drill", nil)
	f.Must(kin.Set(tool, "speed", uint64(math.MaxUint64)))
	f.Equal(f.Journal.Take(), []string{"speed 7 to 18446744073709551615"})
	if err := kin.Set(tool, "speed", uint64(13)); err == nil || !strings.Contains(err.Error(), "unlucky") {
		f.Errorf("the validator said %v", err)
	}
	f.Must(errors.Join(kin.Set(tool, "level", "warn"), tool.Gain.Set(9)))
	f.Equal(strings.HasSuffix(f.Do(tool, "fields"), " 18446744073709551615 WARN 9\n"), true)

	var seen []string
	_, err := kin.Observe(tool, "holes", func(old, now any) { seen = append(seen, fmt.Sprint(old, now)) })
	f.Must(err)
	f.Do(tool, "drill")
	f.Do(tool, "drill")
	f.Equal(seen, []string{"0 1", "1 2"})
	f.Equal(tool.Gain.Get(), int64(50))
	f.Equal(errors.Is(kin.Set(tool, "holes", 0), kin.ErrReadOnly), true)
	f.Equal(get[uint64](f, f.Add("quiet-drill", nil), "speed"), uint64(2))
}

func computedProperty(f *Fixture) {
	tool := f.Add("hammer-drill", nil)
	f.Must(kin.Set(tool, "depth", 4))
	f.Equal(errors.Is(kin.Set(tool, "depth", -1), base.ErrWorn), true)
	f.Equal(get[int](f, tool, "depth"), 4)
}

func links(f *Fixture) {
	a, b := f.AddJournal(f.Root, "a"), f.AddJournal(f.Root, "b")
	tool := f.Add("drill", map[string]any{"spare": a, "others": []*kin.Object{&b.Object, &a.Object}})
	f.AddJournal(tool, "notes[n]")
	f.Must(a.Page.Set(5))
	f.Equal(f.Do(tool, "links"), "[b a notes[n] a/5]")
	f.Equal(errors.Is(kin.Remove(f.Context(), a), kin.ErrInUse), true)
	f.Equal(errors.Is(kin.Set(tool, "spare", f.Root), kin.ErrType), true)

	f.Must(kin.Set(tool, "others", []*kin.Object{}))
	f.Do(tool, "link")
	f.Equal(get[string](f, tool, "spare"), "/journal")
	f.Equal(f.Do(tool, "links"), "[notes[n] journal/0]")
	f.Must(kin.Remove(f.Context(), a))
	f.Equal(kin.StateOf(a), kin.Finalized)
}

// weakLink also shows that one of the module's objects sees all of another.
func weakLink(f *Fixture) {
	peer := f.Add("drill", map[string]any{"depth": 5})
	tool := f.Add("hammer-drill", map[string]any{"peer": peer})
	f.Equal(f.Do(tool, "peer"), "5")
	f.Must(kin.Remove(f.Context(), peer))
	f.Equal([]any{f.Do(tool, "peer"), kin.StateOf(peer)}, []any{"none", kin.Finalized})
}

func signals(f *Fixture) {
	tool := f.Add("drill", nil)
	var heard []string
	_, err := kin.Connect(tool, "jammed", func(v any) { heard = append(heard, fmt.Sprint(v)) })
	f.Must(err)
	f.Do(tool, "jam")
	f.Must(kin.Emit(tool, "jammed", 4))
	f.Journal.Bell.Emit("ding")
	f.Equal(heard, []string{"3", "4"})
	f.Equal(f.Journal.Take(), []string{"jammed 3", "jammed 4", "heard ding"})

	f.Must(kin.Remove(f.Context(), tool))
	f.Journal.Take()
	f.Journal.Bell.Emit("dong")
	f.Equal(f.Journal.Take(), []string(nil))
}

func lifeCycle(f *Fixture) {
	tool := f.New("hammer-drill", nil)
	tool.Retain()
	box, err := kin.EnsureContainer(f.Context(), f.Root, "shed/box")
	f.Must(err)
	f.Must(kin.Add(f.Context(), box, "h", tool))
	f.Equal(f.Journal.Take(), []string{"realize drill h at /shed/box/h, realizing", "realize hammer"})
	f.Must(kin.Remove(f.Context(), tool))
	f.Equal(f.Journal.Take(), []string{"unrealize hammer", "unrealize drill"})
	f.Do(tool, "fields")
	tool.Release()
	f.Hears("clean up hammer", "clean up drill", "finalize drill")
	Eventually(f, "it is finalized", func() bool { return tool.Class().Instances() == 0 })
	_, err = f.Try(tool, "fields", "")
	f.Equal(errors.Is(err, kin.ErrFinalized), true)
}

func failedRealize(f *Fixture) {
	tool := f.New("hammer-drill", map[string]any{"bit": "glass"})
	tool.Retain()
	f.Equal(errors.Is(kin.Add(f.Context(), f.Root, "h", tool), base.ErrWorn), true)
	f.Equal(f.Journal.Take(), []string{"realize drill h at /h, realizing", "unrealize drill", "clean up hammer", "clean up drill"})
	tool.Release()
	f.Equal(f.Journal.Take(), []string{"finalize drill"})
}

func handOver(f *Fixture) {
	old, successor := f.Add("hammer-drill", nil), f.New("hammer-drill", nil)
	f.Do(old, "drill")
	var c kin.Change
	f.Must(c.Replace(old, successor))
	f.Must(c.Commit(f.Context()))
	f.Equal(get[int](f, successor, "holes"), 1)
}

func greeting(f *Fixture, tool *base.Tool) string {
	s, err := base.Greet.Send(f.Context(), tool, "you")
	f.Must(err)
	return s
}

func super(f *Fixture) {
	f.Equal(greeting(f, f.Add("drill", nil)), "hello you #11 from a drill")
	f.Equal(greeting(f, f.Add("hammer-drill", nil)), "HELLO YOU #11 FROM A DRILL")
	f.Equal(greeting(f, f.Add("quiet-drill", nil)), "(hello you #11 from a drill)")
}

// wrappers also apply to what an object sends to itself.
func wrappers(f *Fixture) {
	bang := func(t *base.Tool, ctx context.Context, name string, next kin.Func[base.Tool, string, string]) (string, error) {
		s, err := next(t, ctx, name)
		return s + "!", err
	}
	tool := f.Add("drill", nil)
	unwrap, err := base.Greet.Wrap(tool.Class(), bang)
	f.Must(err)
	f.Equal(f.Do(tool, "greet"), "hello  #11 from a drill!")
	unwrap()

	sub, err := kin.Subclass(tool.Class(), "loud-drill", func(c *kin.Def[base.Tool]) { kin.Override(c, base.Greet, bang) })
	f.Must(err)
	loud := f.Add("loud-drill", nil)
	f.Equal(f.Do(loud, "greet"), "hello  #11 from a drill!")
	f.Must(kin.Remove(f.Context(), loud))
	f.Must(sub.Dispose())
}

func ownMethod(f *Fixture) {
	out, err := kin.Call(f.Context(), f.Add("drill", nil), "area", map[string]int{"width": 6, "height": 7})
	f.Must(err)
	f.Equal(fmt.Sprint(out), "42")

	type box struct{ Width, Height int }
	n, err := kin.NewMethod[base.Tool, box, int]("area").Send(f.Context(), f.Add("drill", nil), box{2, 3})
	f.Equal([]any{n, err}, []any{6, nil})
}

func values(f *Fixture) {
	in := base.Record{
		Low: math.MinInt64, High: math.MaxUint64, Text: "é\x00\xff", Data: make([]byte, 300_000), Wait: -time.Hour, Size: 1 << 63,
		Header: map[string][]string{"a": {"b", ""}}, Next: &base.Record{Low: 1, Header: map[string][]string{"": {"c"}}}, Owner: f.Journal,
	}
	out, err := base.Echo.Send(f.Context(), f.Add("drill", nil), in)
	f.Must(err)
	f.Equal(out.Owner == f.Journal, true)
	f.Equal(out, in)
}

func byName(f *Fixture) {
	tool := f.Add("drill", nil)
	_, err := f.Try(tool, "call", "write")
	f.Must(err)
	f.Equal(f.Do(tool, "by name"), "1 12")
	f.Equal(f.Journal.Page.Get(), 12)

	_, err = f.Try(tool, "call", "shout")
	f.Equal(errors.Is(err, kin.ErrNoMethod), true)
	undo, err := kin.Extend(f.Journal.Class(), func(c *kin.Def[base.Journal]) {
		kin.Implement(c, kin.NewMethod[base.Journal, string, string]("shout"), func(_ *base.Journal, _ context.Context, s string) (string, error) {
			return strings.ToUpper(s), nil
		})
	})
	f.Must(err)
	defer undo()
	out, err := f.Try(tool, "call", "shout")
	f.Must(err)
	f.Equal(out, "BY NAME")
}

type privateError struct{ hint chan int }

func (*privateError) Error() string { return "private" }

func errorsCross(f *Fixture) {
	tool := f.Add("drill", nil)
	_, err := f.Try(tool, "fail", "")
	quota, _ := errors.AsType[*base.QuotaError](err)
	f.Equal(errors.Is(err, base.ErrWorn), true)
	f.Equal(quota, &base.QuotaError{Limit: math.MaxUint64})
	f.Equal(err.Error(), "drilling: the tool is worn\nover the quota of 18446744073709551615")
	_, err = f.Try(tool, "eof", "")
	f.Equal(err == io.EOF, true)

	private := &privateError{make(chan int)}
	f.Journal.Answer = func(context.Context, string) (string, error) { return "", private }
	_, err = f.Try(tool, "ask", "")
	f.Equal(err == private, true)
	_, err = f.Try(tool, "ask and wrap", "")
	back, _ := errors.AsType[*privateError](err)
	f.Equal([]any{err.Error(), back != nil && back.hint == private.hint}, []any{"asking: private", true})
}

func cancellation(f *Fixture) {
	tool := f.Add("drill", nil)
	ctx, cancel := context.WithCancel(f.Context())
	defer cancel()
	f.Journal.Answer = func(context.Context, string) (string, error) {
		time.AfterFunc(5*time.Millisecond, cancel)
		return "", nil
	}
	_, err := base.Run.Send(ctx, tool, base.Command{Do: "wait", With: f.Journal})
	f.Equal(err, context.Canceled)

	f.Journal.Answer = func(ctx context.Context, _ string) (string, error) { <-ctx.Done(); return "", ctx.Err() }
	_, err = f.Try(tool, "ask briefly", "")
	f.Equal(err, context.DeadlineExceeded)
	f.Do(tool, "fields")
}

// nestedCalls bounces between a tool and the host, from several callers, with
// the context, from another goroutine, and without the context.
func nestedCalls(f *Fixture) {
	tool := f.Add("drill", nil)
	f.Journal.Answer = func(ctx context.Context, text string) (out string, err error) {
		n, _ := strconv.Atoi(text)
		descend := func(ctx context.Context) {
			out, err = base.Run.Send(ctx, tool, base.Command{Do: "ask", Text: strconv.Itoa(n - 1), With: f.Journal})
		}
		switch {
		case n%10 == 0:
		case n%3 == 0:
			descend(ctx)
		case n%3 == 1:
			var wg sync.WaitGroup
			wg.Go(func() { descend(ctx) })
			wg.Wait()
		default:
			descend(context.Background())
		}
		return out + text + ".", err
	}
	var wg sync.WaitGroup
	for caller := range 8 {
		wg.Go(func() {
			n := 10 * caller
			for range 5 {
				out, err := f.Try(tool, "ask", strconv.Itoa(n+4))
				f.Equal([]any{out, err}, []any{fmt.Sprintf("%d.%d.%d.%d.%d.", n, n+1, n+2, n+3, n+4), nil})
			}
		})
	}
	wg.Wait()
}

func references(f *Fixture) {
	tool, j := f.Add("drill", nil), kin.New[base.Journal]()
	_, err := base.Run.Send(f.Context(), tool, base.Command{Do: "keep", With: j})
	f.Must(err)
	j.Release()
	f.Equal(kin.RetainCount(j), 1)
	f.Do(tool, "let go")
	f.Equal(kin.StateOf(j), kin.Finalized)
}

func metrics(f *Fixture) {
	tool := f.Add("drill", nil)
	f.Do(tool, "turn")
	var got string
	for p := range kin.Metrics(tool) {
		value, err := kin.Get[any](tool, p.Name)
		got += fmt.Sprintln(p.Name, p.Counter, p.Gauge, value, err)
	}
	f.Equal(got, "uses true false 0 <nil>\nheat false true 0 <nil>\nholes false true 0 <nil>\nturns true false 3 <nil>\n")
}

// hostsMetrics changes those that a class of the host's declares.
func hostsMetrics(f *Fixture) {
	tool := f.Add("drill", nil)
	tool.Uses.Add(math.MaxUint64 - 2)
	f.Gives(tool, "wear", "", "18446744073709551615 -3")
	f.Equal([]any{tool.Uses.Get(), tool.Heat.Get()}, []any{uint64(math.MaxUint64), int64(-3)})

	f.Journal.Reads.Add(5)
	f.Gives(tool, "reads", "", "5")
	f.Gives(tool, "count a read", "", "", Sandboxed)
	f.Equal(f.Journal.Reads.Get() == 6, f.way != Sandboxed)
}

func logging(f *Fixture) {
	tool := f.Add("drill", nil)
	f.Do(tool, "log")
	kin.SetLogLevel(tool, slog.LevelError)
	f.Do(tool, "log")
	_, line, _ := strings.Cut(f.Logged.String(), " ")
	f.Equal(line, "level=WARN msg=deep path=/tool[0] hole.mm=18446744073709551615 hole.wet=true\n")
}
