package wasm_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
	"github.com/kin/kin/internal/boundary/contract"
	"github.com/kin/kin/internal/boundary/contract/base"
	"github.com/kin/kin/internal/wasmtest"
	"github.com/kin/kin/qmp"
	"github.com/kin/kin/wasm"
)

func TestRefusalsLeaveTheModuleServing(t *testing.T) {
	loadParts(t, config.Module{})
	f := contract.NewFixture(t)
	tool := f.Add("drill", nil)
	file := filepath.Join(t.TempDir(), "file")
	f.Must(os.WriteFile(file, []byte("content"), 0o600))
	for command, want := range map[string]string{
		"go":      "cannot use kin.Go",
		"new":     `cannot make a "journal"`,
		"remove":  "cannot remove any but the objects that it has made",
		"wrap":    "cannot wrap or replace methods",
		"release": "can release only the references that it took",
		"pry":     "secret",
		"climb":   "cannot reach the parent or children",
		"read":    file,
		"panic":   "panic: " + file,
	} {
		out, err := f.Try(tool, command, file)
		wantError(t, err, want)
		f.Equal(out, "")
	}
	f.Journal.Answer = func(context.Context, string) (string, error) { panic("in the host") }
	_, err := f.Try(tool, "ask", "")
	wantError(t, err, "panic: in the host")
	_, err = base.Echo.Send(t.Context(), tool, base.Record{Data: make([]byte, 32<<20)})
	wantError(t, err, "longer than the 32 MiB")

	f.Equal(f.Do(tool, "token"), "")
	wantPanicRecord(f, tool)
}

// wantPanicRecord looks for a panic of tool's in the log, with its stack in the same record.
func wantPanicRecord(f *contract.Fixture, tool kin.Instance) {
	f.Helper()
	f.MayLogErrors = true
	record := `level=ERROR msg="module panicked" path=` + regexp.QuoteMeta(kin.Path(tool)) + ` panic=.* stack=.*parts/run\.go`
	if !regexp.MustCompile(record).MatchString(f.Logged.String()) {
		f.Errorf("no record matches %s in:\n%s", record, &f.Logged)
	}
}

func TestUnfitModuleIsRefused(t *testing.T) {
	_, err := newLoader(t, wasm.Options{}).Load(t.Context(), config.Module{File: moduleFile(t, "./testdata/unfit")})
	wantError(t, err, `package "example.com/forgotten" defines no class`, "OnAttach", `the embedded child "inner"`,
		"method stream(chan int)", "the unexported field hidden")
}

func TestFailedModuleIsReloaded(t *testing.T) {
	for command, want := range map[string]string{"spin": "time limit", "hoard": "out of memory (the limit is 64 MiB)", "exit": "status 7", "deadlock": "deadlock"} {
		t.Run(command, func(t *testing.T) {
			spec := config.Module{File: partsFile(t), Memory: 64 << 20, Timeout: time.Minute}
			if command == "spin" {
				if spec.Timeout = 2 * time.Second; wasmtest.Interpreted {
					t.Skip("under the interpreter no limit is both short and enough to load in")
				}
			}
			l, _ := loadParts(t, spec)
			f := contract.NewFixture(t)
			f.MayLogErrors = true
			server := qmp.NewServer(f.Root)
			l.Serve(server, f.Root)
			client, err := server.Connect(t.Context())
			f.Must(err)
			defer client.Close()
			events := client.Subscribe()
			tool := f.Add("drill", map[string]any{"speed": uint64(99), "depth": 8})
			f.Do(tool, "keep")
			held := kin.RetainCount(f.Journal)

			_, err = f.Try(tool, command, "")
			wantError(t, err, "module parts", want)
			_, err = f.Try(tool, "fields", "")
			f.Equal(errors.Is(err, wasm.ErrFailed), true)
			f.Equal(kin.RetainCount(f.Journal), held-1)
			wantError(t, kin.HealthOf(tool).Cause, want)
			wantEvents(t, events, wasm.ModuleFailed, wasm.ModuleLoaded)
			f.Do(f.Add("drill", nil), "fields")

			// A manager that had seen the failure would rebuild the object, and leave nothing to upgrade.
			manager, path := config.New(f.Root, config.Options{Modules: l}), kin.Path(tool)
			_, err = manager.Upgrade(t.Context(), config.Module{File: spec.File})
			f.Must(err)
			o, err := kin.Resolve(f.Root, path)
			f.Must(err)
			tool, _ = kin.As[*base.Tool](o)
			f.Equal(strings.Contains(f.Do(tool, "fields"), " 99 "), true)
			depth, _ := kin.Get[int](tool, "depth")
			f.Equal(depth, 8)
			wantEvents(t, events, wasm.ModuleLoaded, wasm.ModuleUnloaded)
		})
	}
}

func wantEvents(t *testing.T, events *qmp.Subscription, want ...qmp.Event[wasm.EventData]) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	for len(want) > 0 {
		notice, err := events.Next(ctx)
		if err != nil {
			t.Fatal(err)
		}
		if !strings.HasPrefix(notice.Name, "KIN_MODULE_") {
			continue
		}
		if data, ok := want[0].Decode(notice); !ok || data.ID != "parts" {
			t.Errorf("got %s; want %s", notice.Name, want[0].Name())
		}
		want = want[1:]
	}
}

func TestTangledGoroutinesGiveNoWrongResult(t *testing.T) {
	loadParts(t, config.Module{})
	f := contract.NewFixture(t)
	f.MayLogErrors = true
	out, err := f.Try(f.Add("drill", nil), "tangle", "")
	if out != "[z zzzzzzzzzz]" { // which a slow machine may give
		wantError(t, err, "module has failed")
	}
	t.Log(out, err)
}

// twoVersions returns a tool in each of two running versions of the module.
func twoVersions(t *testing.T) (*contract.Fixture, [2]*base.Tool) {
	l, _ := loadParts(t, config.Module{Timeout: time.Hour})
	f := contract.NewFixture(t)
	old := f.Add("drill", nil)
	staged, err := l.Stage(t.Context(), config.Module{ID: "parts", File: partsFile(t), Timeout: 2 * time.Hour})
	f.Must(err)
	f.Must(staged.Commit(t.Context()))
	return f, [2]*base.Tool{old, f.Add("drill", nil)}
}

func TestCycleBetweenModulesIsAnError(t *testing.T) {
	f, tools := twoVersions(t)
	var inside sync.WaitGroup
	inside.Add(2)
	f.Journal.Answer = func(ctx context.Context, other string) (string, error) {
		inside.Done()
		inside.Wait()
		return base.Greet.Send(ctx, tools[other[0]-'0'], "")
	}
	errs := make(chan error)
	for i, other := range []string{"1", "0"} {
		go func() { _, err := f.Try(tools[i], "ask", other); errs <- err }()
	}
	if a, b := <-errs, <-errs; (a == nil) == (b == nil) || !errors.Is(errors.Join(a, b), wasm.ErrCycle) {
		t.Errorf("got %v and %v; want one cycle", a, b)
	}
}

func TestOldVersionHandsOverAndGoesOnceDrained(t *testing.T) {
	f, tools := twoVersions(t)
	old := tools[0].Class().Module()
	f.Do(tools[0], "drill")
	successor := f.New("drill", nil)
	var c kin.Change
	f.Must(c.Replace(tools[0], successor))
	f.Must(c.Commit(t.Context()))
	holes, _ := kin.Get[int](successor, "holes")
	f.Equal(holes, 1)
	contract.Eventually(t, "the old version has gone", func() bool { return len(old.Classes()) == 0 })
	_, err := tools[0].Class().New()
	f.Equal(errors.Is(err, kin.ErrUnloaded), true)
}

func TestSettersDoNotWaitForABusyModule(t *testing.T) {
	loadParts(t, config.Module{})
	f := contract.NewFixture(t)
	tool := f.Add("drill", nil)
	f.Journal.Answer = func(context.Context, string) (string, error) {
		var stranger sync.WaitGroup
		stranger.Go(func() { _ = tool.Gain.Set(42); f.Journal.Bell.Emit("meanwhile") })
		stranger.Wait()
		return "", nil
	}
	f.Do(tool, "ask")
	f.Equal(f.Journal.Take(), []string{"heard meanwhile"})
	f.Equal(strings.HasSuffix(f.Do(tool, "fields"), " 42\n"), true)
}

func TestBothSidesAgreeAfterRacingSets(t *testing.T) {
	loadParts(t, config.Module{})
	f := contract.NewFixture(t)
	tool := f.Add("drill", nil)
	var wg sync.WaitGroup
	for i := range 4 {
		wg.Go(func() {
			for j := range 50 {
				if _ = tool.Gain.Set(int64(i + j)); j%10 == i {
					_, _ = f.Try(tool, "drill", "")
				}
			}
		})
	}
	wg.Wait()
	holes, _ := kin.Get[int](tool, "holes")
	f.Equal(holes, 20)
	f.Equal(f.Do(tool, "gain"), strconv.FormatInt(tool.Gain.Get(), 10))
}

func TestHandedObjectsAreForgotten(t *testing.T) {
	loadParts(t, config.Module{})
	f := contract.NewFixture(t)
	tool := f.Add("drill", nil)
	var collected atomic.Bool
	for i := range 300 {
		j := kin.New[base.Journal]()
		if i == 0 {
			runtime.AddCleanup(j, collected.Store, true)
		}
		out, err := base.Echo.Send(t.Context(), tool, base.Record{Owner: j})
		f.Must(err)
		f.Equal(out.Owner == j, true)
		j.Release()
	}
	contract.Eventually(t, "the first is collected", func() bool { runtime.GC(); return collected.Load() })
}

func TestRemoteCallersStayInModuleDirectories(t *testing.T) {
	top := t.TempDir()
	dir, outside := filepath.Join(top, "modules"), filepath.Join(top, "outside.wasm")
	binary := canned(t, manifest())
	if err := errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(outside, binary, 0o600), os.WriteFile(filepath.Join(dir, "m.wasm"), binary, 0o600)); err != nil {
		t.Fatal(err)
	}
	l := newLoader(t, wasm.Options{Dirs: []string{dir}})
	load := func(l *testLoader, from, file string) error {
		m, err := l.Load(t.Context(), config.Module{Dir: from, File: file, Remote: true})
		if err != nil {
			return err
		}
		return m.Unload()
	}
	for _, file := range []string{outside, "../outside.wasm", filepath.Join(top, "missing.wasm"), dir + "/../outside.wasm"} {
		if err := load(l, dir, file); !errors.Is(err, fs.ErrPermission) {
			t.Errorf("%s: %v", file, err)
		}
	}
	if os.Symlink(outside, filepath.Join(dir, "link.wasm")) == nil {
		wantError(t, load(l, "", "link.wasm"), "escapes")
	}
	wantError(t, load(l, "", "."), "not a regular file")
	wantError(t, load(newLoader(t, wasm.Options{}), dir, "m.wasm"), "no module directory")
	if err := errors.Join(load(l, "", "m.wasm"), load(l, top, "modules/m.wasm"), load(l, "", filepath.Join(dir, "m.wasm"))); err != nil {
		t.Error(err)
	}
}
