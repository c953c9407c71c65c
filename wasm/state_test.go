package wasm_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
	"github.com/kin/kin/internal/boundary/contract"
	"github.com/kin/kin/internal/wasmtest"
	"github.com/kin/kin/wasm"
)

var sandboxUpgrades = flag.Int("state.upgrades", 10, "how often TestCountIsExactThroughUpgrades upgrades a sandboxed module, which is slow")

type meterUser struct {
	kin.Object
	To kin.Link[*kin.Object] `kin:"to"`
}

var _ = kin.Define[meterUser]("meter-user", nil)

// A metering is a tree with the module of that name, of one kind.
type metering struct {
	*contract.Fixture
	process bool
	manager *config.Manager
}

func forBothKinds(t *testing.T, test func(metering)) {
	for _, kind := range []string{"sandboxed", "process"} {
		if kind == "process" && runtime.GOOS == "windows" {
			continue
		}
		t.Run(kind, func(t *testing.T) {
			l := newLoader(t, wasm.Options{})
			m := metering{Fixture: contract.NewFixture(t), process: kind == "process"}
			kin.Provide(m.Root, kin.Deadlines{Quiet: time.Minute})
			m.manager = config.New(m.Root, config.Options{Modules: l})
			_, err := l.Load(t.Context(), m.version("1"))
			m.Must(err)
			test(m)
		})
	}
}

func (m metering) version(v string) config.Module {
	args := []string{"-ldflags=-X main.version=" + v, "./testdata/meter"}
	if m.process {
		prompt := map[string]string{"GORACE": "atexit_sleep_ms=0"} // the race detector waits a second at each exit
		return config.Module{Exec: wasmtest.BuildProgram(m, args...), Env: prompt, Timeout: time.Minute}
	}
	return config.Module{File: moduleFile(m, args...), Timeout: time.Minute}
}

func (m metering) upgrade(v string) error {
	_, err := m.manager.Upgrade(m.Context(), m.version(v))
	return err
}

func (m metering) add(class string) {
	o, err := kin.NewByName(class)
	m.Must(err)
	m.Must(kin.Add(m.Context(), m.Root, class, o))
}

func (m metering) call(class, method string, in any) string {
	m.Helper()
	out, err := kin.Call(m.Context(), kin.ChildOf(m.Root, class), method, in)
	m.Must(err)
	return strings.TrimSpace(fmt.Sprint(out))
}

func TestCountIsExactThroughUpgrades(t *testing.T) {
	forBothKinds(t, func(m metering) {
		m.add("meter")
		m.version("2") // built before the callers take the processors
		user := kin.New[meterUser]()
		m.Must(user.To.Set(kin.ChildOf(m.Root, "meter")))
		m.Must(kin.Add(m.Context(), m.Root, "user", user))
		var calls atomic.Int64
		var callers sync.WaitGroup
		ctx, stop := context.WithCancel(m.Context())
		defer stop()
		for range 8 {
			callers.Go(func() {
				for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
					err := user.To.Use(m.Context(), func(meter *kin.Object) error {
						_, err := kin.Call(m.Context(), meter, "count", "a")
						return err
					})
					if err != nil {
						m.Error(err)
						return
					}
					calls.Add(1)
				}
			})
		}
		upgrades := 100
		if !m.process {
			upgrades = *sandboxUpgrades &^ 1
		}
		for i := 0; i < upgrades && !m.Failed(); i++ {
			if err := m.upgrade([]string{"2", "1"}[i%2]); err != nil {
				m.Error(err)
			}
		}
		stop()
		callers.Wait()
		m.Equal(m.call("meter", "show", nil), fmt.Sprintf("1 %d %[1]d map[a:%[1]d] hush [load]", calls.Load()))
	})
}

func TestCounterGetsWhatItsPredecessorCountsLate(t *testing.T) {
	forBothKinds(t, func(m metering) {
		m.add("dial")
		m.call("dial", "count", "")
		old := kin.ChildOf(m.Root, "dial")
		old.Retain() // as a call in flight does
		m.Must(m.upgrade("2"))
		m.call("dial", "count", "")
		_, err := kin.Call(m.Context(), old, "count", "")
		old.Release()
		m.Must(err)
		contract.Eventually(m, "the old one has gone", func() bool { return kin.StateOf(old) == kin.Finalized })
		clicks, err := kin.Get[uint64](kin.ChildOf(m.Root, "dial"), "clicks")
		m.Equal([]any{clicks, err}, []any{uint64(6), nil})
	})
}

func TestCrashSaysWhichStateIsLost(t *testing.T) {
	forBothKinds(t, func(m metering) {
		m.MayLogErrors = true
		m.add("meter")
		m.call("meter", "count", "a")
		old := kin.ChildOf(m.Root, "meter")
		_, err := kin.Call(m.Context(), old, "crash", nil)
		m.Equal(errors.Is(err, wasm.ErrFailed), true)
		contract.Eventually(m, "it is rebuilt", func() bool { return kin.ChildOf(m.Root, "meter") != old })
		m.Equal(m.call("meter", "show", nil), "1 0 1 map[]  [load]")
		for _, want := range []string{"state of a failed object is lost", `\"total\"`, `\"by-word\"`, `\"key\"`} {
			if !strings.Contains(m.Logged.String(), want) {
				m.Errorf("the log lacks %s:\n%s", want, &m.Logged)
			}
		}
	})
}

func TestStateCrossesVersions(t *testing.T) {
	forBothKinds(t, func(m metering) {
		m.add("meter")
		m.call("meter", "count", "a")
		var file bytes.Buffer
		m.Must(kin.SaveState(m.Context(), m.Root, &file))
		m.Equal(strings.Contains(file.String(), "hush"), false)
		m.call("meter", "count", "b")
		m.Must(kin.LoadState(m.Context(), m.Root, bytes.NewReader(file.Bytes())))
		const before = "1 1 1 map[a:1] hush [pause save resume pause load resume]"
		m.Equal(m.call("meter", "show", nil), before)

		wantError(m.T, m.upgrade("3"), `the state "total" ("uint32") is now uint64`, "ConvertState")
		m.Equal(m.call("meter", "show", nil), before)

		m.add("diary")
		wantError(m.T, m.upgrade("2"), `would read the field "pages" as zero`, "`state:")
		m.Must(kin.Remove(m.Context(), kin.ChildOf(m.Root, "diary")))

		m.add("dial")
		m.add("tally")
		m.call("dial", "count", "")
		m.call("meter", "count", "c")
		m.Must(m.upgrade("4"))
		m.Equal(m.call("meter", "show", nil), "4 2000 2 map[a:1 c:1] hush m")
		for name, want := range map[string]string{"turns": "1", "clicks": "2", "version": "4"} {
			got, err := kin.Get[any](kin.ChildOf(m.Root, "dial"), name)
			m.Equal([]any{fmt.Sprint(got), err}, []any{want, nil})
		}

		marks, err := kin.Get[uint64](kin.ChildOf(m.Root, "tally"), "before")
		m.Equal([]any{marks, err}, []any{uint64(3), nil})

		m.Must(errors.Join(kin.Remove(m.Context(), kin.ChildOf(m.Root, "dial")), kin.Remove(m.Context(), kin.ChildOf(m.Root, "tally"))))
		m.Must(kin.LoadState(m.Context(), m.Root, &file))
		m.Equal(m.call("meter", "show", nil), "4 1000 1 map[a:1] hush m")
	})
}
