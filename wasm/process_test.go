//go:build unix

package wasm_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
	"github.com/kin/kin/internal/boundary/contract"
	"github.com/kin/kin/internal/boundary/contract/base"
	"github.com/kin/kin/internal/wasmtest"
	"github.com/kin/kin/logs"
	"github.com/kin/kin/qmp"
	"github.com/kin/kin/visit/jsonvisit"
	"github.com/kin/kin/wasm"
)

func TestContractProcess(t *testing.T) {
	l, _ := loadParts(t, config.Module{Exec: partsProgram(t), Timeout: time.Minute})
	contract.Run(t, contract.Process)
	if t.Failed() {
		t.Log(l.logged())
	}
}

// parts describes the version of the module that holds its names.
func (l *testLoader) parts() wasm.Info {
	for _, m := range slices.Backward(l.Modules()) {
		if m.ID == "parts" {
			return m
		}
	}
	return wasm.Info{}
}

// gone is also false for a zombie.
func gone(pid int) bool { return syscall.Kill(pid, 0) == syscall.ESRCH }

func copyTo(t *testing.T, path, from string) string {
	t.Helper()
	content, err := os.ReadFile(from)
	if err == nil {
		syscall.ForkLock.RLock() // a child that inherited the descriptor would keep the file busy
		err = os.WriteFile(path, content, 0o700)
		syscall.ForkLock.RUnlock()
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func TestProcessSurroundings(t *testing.T) {
	t.Setenv("HOST_TOKEN", "hush")
	l, m := loadParts(t, config.Module{Exec: partsProgram(t), Args: []string{"a b"}, Env: map[string]string{"OWN": "1"}})
	f := contract.NewFixture(t)
	tool := f.Add("drill", nil)
	if got := f.Do(tool, "surroundings"); !strings.HasPrefix(got, "[a b] ") || !strings.Contains(got, "OWN=1") || strings.Contains(got, "hush") {
		t.Errorf("its arguments and environment are %s", got)
	}
	file := write(t, t.TempDir(), "file", []byte("content"))
	f.Gives(tool, "read", file, "content")
	f.Gives(tool, "token", "", "hush")
	f.Gives(tool, "tangle", "", "[z zzzzzzzzzz]")
	f.Gives(tool, "print", "\x00\x00\x00\x01 no frame", "")
	contract.Eventually(t, "its printing is logged", func() bool { return strings.Contains(l.logged(), "no frame") })
	_, err := f.Try(tool, "panic", "oops")
	wantError(t, err, "panic: oops")
	wantPanicRecord(f, tool)

	pid := l.parts().PID
	group, err := syscall.Getpgid(pid)
	f.Must(errors.Join(err, syscall.Kill(pid, syscall.SIGTERM), syscall.Kill(pid, syscall.SIGINT)))
	f.Do(tool, "fields")
	f.Must(kin.Remove(t.Context(), tool))
	contract.Eventually(t, "it unloads", func() bool { return m.Unload() == nil })
	f.Equal([]any{group, gone(pid), strings.Count(l.logged(), "parts stopped")}, []any{pid, true, 1})
}

func TestFailedProcessIsRestarted(t *testing.T) {
	for _, c := range []struct {
		command string
		signal  syscall.Signal
		want    []string
	}{
		{"exit", 0, []string{"exit status 7", "the disk is full"}},
		{"hang", 0, []string{"stopped answering", "time limit of 3s"}},
		{"ask", syscall.SIGKILL, []string{"killed"}},
		{"ask", syscall.SIGSTOP, []string{"stopped answering"}},
	} {
		t.Run(c.command+" "+c.signal.String(), func(t *testing.T) {
			l, _ := loadParts(t, config.Module{Exec: partsProgram(t), Timeout: 3 * time.Second})
			f := contract.NewFixture(t)
			f.MayLogErrors = true
			manager := config.New(f.Root, config.Options{Modules: l})
			f.Must(apply(t, manager, "objects: {d: {type: drill, bit: steel, depth: 8}}", false))
			tool, pid := toolAt(f, "/objects/d"), l.parts().PID
			f.Must(kin.Set(tool, "speed", uint64(99)))
			f.Do(tool, "keep")
			f.Journal.Answer = func(context.Context, string) (string, error) {
				err := syscall.Kill(pid, c.signal)
				if err == nil && c.signal == syscall.SIGSTOP { // its threads can still answer for a moment
					_, err = syscall.Wait4(pid, nil, syscall.WUNTRACED, nil)
				}
				return "", err
			}

			_, err := f.Try(tool, c.command, "the disk is full")
			wantError(t, err, c.want...)
			f.Equal([]bool{errors.Is(err, wasm.ErrFailed), gone(pid)}, []bool{true, true})
			contract.Eventually(t, "its object is rebuilt", func() bool { return toolAt(f, "/objects/d") != tool })
			tool = toolAt(f, "/objects/d")
			depth, _ := kin.Get[int](tool, "depth")
			f.Equal([]any{strings.Contains(f.Do(tool, "fields"), " 99 "), depth, kin.RetainCount(f.Journal)}, []any{true, 8, 1})
			f.Equal([]any{l.parts().State, strings.Count(l.logged(), "parts started")}, []any{"loaded", 2})
		})
	}
}

// If any of these waited for the module, it would wait past the test's minute.
func TestFrozenProcessHoldsUpNoOnlooker(t *testing.T) {
	l, _ := loadParts(t, config.Module{Exec: partsProgram(t), Timeout: time.Hour})
	f := contract.NewFixture(t)
	manager := config.New(f.Root, config.Options{Modules: l})
	f.Must(apply(t, manager, "objects: {d: {type: drill, bit: steel, depth: 8}, e: {type: drill, bit: steel}}", false))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	server := qmp.NewServer(f.Root)
	qmp.ServeConfig(server, manager)
	client, err := server.Connect(ctx)
	f.Must(err)
	defer client.Close()
	pid := l.parts().PID
	thaw := sync.OnceFunc(func() { f.Must(syscall.Kill(pid, syscall.SIGCONT)) })
	defer thaw()
	f.Must(syscall.Kill(pid, syscall.SIGSTOP))
	_, err = syscall.Wait4(pid, nil, syscall.WUNTRACED, nil)
	f.Must(err)

	has := func(result any, err error) func(...string) {
		return func(parts ...string) {
			t.Helper()
			f.Must(err)
			text, err := jsonvisit.Marshal(result)
			f.Must(err)
			for _, part := range parts {
				if !strings.Contains(string(text), part) {
					t.Errorf("no %s in %s", part, text)
				}
			}
		}
	}
	const slow = "its getter is slow to answer"
	has(qmp.MetricsText.Call(ctx, client, qmp.Empty{}))("kin_unreadable_metrics 2", "drill_holes{", "tool_uses_total{", "journal_reads_total{")
	has(qmp.DescribeObject.Call(ctx, client, qmp.PathArgs{Path: "/objects/d"}))(slow, "steel")
	has(qmp.QOMListGet.Call(ctx, client, qmp.ListGetArgs{Paths: []string{"/objects/d", "/objects/e"}}))("steel")
	has(qmp.Search.Call(ctx, client, qmp.SearchArgs{Text: "journal", Values: true}))("/journal")
	has(qmp.ListOverrides.Call(ctx, client, qmp.OverridesArgs{}))(slow)
	has(qmp.ListUnhealthy.Call(ctx, client, qmp.HealthArgs{}))()
	_, err = client.Watch(ctx, qmp.WatchArgs{Path: "/", Subtree: true})
	f.Must(err)

	thaw()
	contract.Eventually(t, "its metrics are back", func() bool {
		text, _ := qmp.MetricsText.Call(t.Context(), client, qmp.Empty{})
		return strings.Contains(text, "kin_unreadable_metrics 0")
	})
}

// A bench is a caller of tools.
type bench struct {
	kin.Object
	Tool kin.Link[*base.Tool] `kin:"tool"`
}

func init() { kin.Define("bench", func(c *kin.Def[bench]) { c.UserCreatable() }) }

func TestCrashCostsACallerOneCall(t *testing.T) {
	for kind, spec := range map[string]config.Module{"process": {Exec: partsProgram(t)}, "sandbox": {}} {
		t.Run(kind, func(t *testing.T) {
			l, _ := loadParts(t, spec)
			f := contract.NewFixture(t)
			f.MayLogErrors = true
			f.Must(apply(t, config.New(f.Root, config.Options{Modules: l}), "objects: {d: {type: drill, bit: steel}, b: {type: bench, tool: d}}", false))
			o, err := kin.Resolve(f.Root, "/objects/b")
			f.Must(err)
			b, _ := kin.As[*bench](o)
			run := func(command string) error {
				return b.Tool.Use(t.Context(), func(tool *base.Tool) error { _, err := f.Try(tool, command, ""); return err })
			}
			f.Equal(errors.Is(run("exit"), wasm.ErrFailed), true)
			f.Must(run("fields"))
			f.Equal(kin.HealthOf(b.Tool.Get()).Restarts, 1)
		})
	}
}

func toolAt(f *contract.Fixture, path string) *base.Tool {
	o, err := kin.Resolve(f.Root, path)
	f.Must(err)
	tool, _ := kin.As[*base.Tool](o)
	return tool
}

func parse(t *testing.T, text string, remote bool) *config.Document {
	t.Helper()
	doc, err := (&config.Parser{Remote: remote}).Parse(config.File{Name: "t.yaml", Text: []byte("kin: 1\n" + text)})
	if err != nil {
		t.Fatal(err)
	}
	return doc
}

func apply(t *testing.T, m *config.Manager, text string, remote bool) error {
	t.Helper()
	_, err := m.Apply(t.Context(), parse(t, text, remote))
	return err
}

func TestLateCallFailsAlone(t *testing.T) {
	l, _ := loadParts(t, config.Module{Exec: partsProgram(t), Timeout: 3 * time.Second})
	f := contract.NewFixture(t)
	tool, pid := f.Add("drill", nil), l.parts().PID
	f.Journal.Answer = func(context.Context, string) (string, error) { return "", nil }
	_, err := f.Try(tool, "wait", "")
	wantError(t, err, "time limit of 3s")
	f.Do(tool, "fields")
	f.Equal([]any{errors.Is(err, context.DeadlineExceeded), l.parts().PID}, []any{true, pid})
}

func TestRestartRunsWhatWasLoaded(t *testing.T) {
	path := copyTo(t, filepath.Join(t.TempDir(), "parts"), partsProgram(t))
	l, _ := loadParts(t, config.Module{Exec: path})
	pid := l.parts().PID
	err := errors.Join(os.Remove(path), os.WriteFile(path, []byte("#!/bin/sh\n"), 0o700), syscall.Kill(pid, syscall.SIGKILL))
	if err != nil {
		t.Fatal(err)
	}
	contract.Eventually(t, "it runs again, or says why not", func() bool {
		now := l.parts()
		return now.State == "loaded" && now.PID != pid || strings.Contains(l.logged(), "the program has changed")
	})
	if strings.Contains(l.logged(), "not a kin module") {
		t.Errorf("it ran the new file:\n%s", l.logged())
	}
}

func TestImpostorsAreRefused(t *testing.T) {
	program := wasmtest.BuildProgram(t, "./testdata/impostor")
	for behaviour, want := range map[string]string{
		"quits": `exit status 0; its standard error ends "usage: impostor"`, "sleeps": "it said nothing in 2s", "prints": "it said nothing in 2s",
		"babbles": `it began with "HTTP/1.1`, "boasts": "2147483648 bytes", "answers unasked": "a reply to no request",
		"floods": "a flood of requests", "greets": "stopped answering",
	} {
		t.Run(behaviour, func(t *testing.T) {
			spec := config.Module{Exec: program, Args: []string{behaviour}, Timeout: time.Minute}
			if strings.Contains(want, "nothing") || behaviour == "greets" {
				spec.Timeout = 2 * time.Second
			}
			_, err := newLoader(t, wasm.Options{}).Load(t.Context(), spec)
			wantError(t, err, want)
		})
	}
}

// script returns a program that leaves a mark when it is run.
func script(t *testing.T, dir, name string) (path string, ran func() bool) {
	path = filepath.Join(dir, name)
	copyTo(t, path, write(t, t.TempDir(), "script", []byte("#!/bin/sh\n: > \"$0.ran\"\n")))
	return path, func() bool { _, err := os.Stat(path + ".ran"); return err == nil }
}

func TestNothingRunsAProgramByAccident(t *testing.T) {
	modules, programs := t.TempDir(), t.TempDir()
	path, ran := script(t, modules, "missing.wasm")
	link := filepath.Join(programs, "link")
	l := newLoader(t, wasm.Options{Dirs: []string{modules}, ExecDirs: []string{programs}})
	f := contract.NewFixture(t)
	f.Must(os.Symlink(path, link))
	manager := config.New(f.Root, config.Options{Modules: l})
	document := func(entry string) string { return "modules: {m: " + entry + "}\nobjects: {}" }

	wantError(t, apply(t, manager, document(path), false), "not a WebAssembly file")
	wantError(t, l.LoadClass(t.Context(), "missing"), "not a WebAssembly file")
	wantError(t, apply(t, manager, document("{exec: "+path+"}"), true), "--exec-dir")
	wantError(t, apply(t, manager, document("{exec: "+programs+"/../"+filepath.Base(modules)+"/missing.wasm}"), true), "--exec-dir")
	wantError(t, apply(t, manager, document("{exec: "+link+"}"), true), "escapes")
	for _, loader := range []*testLoader{l, newLoader(t, wasm.Options{})} {
		err := config.Check(t.Context(), parse(t, document("{exec: "+path+"}"), false), config.Options{Modules: loader})
		wantError(t, err, "check and plan start", "--exec-dir")
	}
	inside, insideRan := script(t, programs, "inside")
	for _, extra := range []string{"args: [a]", "env: {A: b}"} {
		f.Equal(errors.Is(apply(t, manager, document("{exec: "+inside+", "+extra+"}"), true), fs.ErrPermission), true)
	}
	for entry, want := range map[string]string{
		"{exec: " + inside + ", sha256: " + strings.Repeat("a", 64) + "}": "its SHA-256 is",
		"{exec: a, file: b}": "either file", "{timeout: 1s}": "either file", "{exec: a, memory: 1M}": "only a sandboxed",
		"{file: a, args: [b]}": "no args or env", "{exec: a, env: {'A=B': c}}": "name of a variable",
	} {
		wantError(t, apply(t, manager, document(entry), false), want)
	}
	f.Equal([]bool{ran(), insideRan()}, []bool{false, false})
	wantError(t, apply(t, manager, document("{exec: inside}"), true), "not a kin module")
	f.Equal(insideRan(), true)
}

func TestChecksOnlyAskForADescription(t *testing.T) {
	dir := t.TempDir()
	program := copyTo(t, filepath.Join(dir, "parts"), partsProgram(t))
	file := copyTo(t, filepath.Join(dir, "drill.wasm"), partsFile(t))
	l := newLoader(t, wasm.Options{Dirs: []string{dir}, ExecDirs: []string{dir}})
	kin.SetClassLoader(l.LoadClass)
	defer kin.SetClassLoader(nil)
	for _, modules := range []string{"{parts: {exec: " + program + "}}", "{parts: " + file + "}", "{}"} {
		doc := parse(t, "modules: "+modules+"\nobjects: {d: {type: drill, bit: steel, speed: 13}}", false)
		wantError(t, config.Check(t.Context(), doc, config.Options{Modules: l}), "unlucky")
		if l.parts().ID != "" || strings.Contains(l.logged(), "parts st") {
			t.Errorf("%s left %+v and the log %s", modules, l.parts(), l.logged())
		}
	}
}

func TestRemoteCallersCanLeaveAProcessAsItIs(t *testing.T) {
	l, f := newLoader(t, wasm.Options{}), contract.NewFixture(t)
	manager := config.New(f.Root, config.Options{Modules: l})
	document := func(rest string) string {
		return fmt.Sprintf("modules: {parts: {exec: %s, %s}}\nobjects: {d: {type: drill, bit: steel}}", partsProgram(t), rest)
	}
	f.Must(apply(t, manager, document("args: [a], env: {TOKEN: hush}"), false))
	pid := l.parts().PID
	dump, err := manager.Dump(config.YAML)
	f.Must(err)
	f.Equal(strings.Contains(string(dump), "hush"), false)
	_, dumped, _ := strings.Cut(string(dump), "kin: 1\n")
	f.Must(apply(t, manager, dumped, true))
	for _, changed := range []string{"args: [b], env: {$keep: true}", "args: [a]", "args: [a], env: {$keep: true}, timeout: 1m"} {
		f.Equal(errors.Is(apply(t, manager, document(changed), true), fs.ErrPermission), true)
	}
	f.Equal(l.parts().PID, pid)
}

func TestModuleMovesBetweenKindsWhileOldObjectsDrain(t *testing.T) {
	l, f := newLoader(t, wasm.Options{}), contract.NewFixture(t)
	manager := config.New(f.Root, config.Options{Modules: l})
	var held []*base.Tool
	for _, entry := range []string{"exec: " + partsProgram(t), "file: " + partsFile(t), "exec: " + partsProgram(t)} {
		f.Must(apply(t, manager, "modules: {parts: {"+entry+"}}\nobjects: {d: {type: drill, bit: steel}}", false))
		tool := toolAt(f, "/objects/d")
		f.Do(tool, "drill")
		tool.Retain()
		held = append(held, tool)
	}
	f.Must(apply(t, manager, "objects: {}", false))
	_, err := kin.Lookup("drill")
	f.Equal(errors.Is(err, kin.ErrNoClass), true)
	for i, tool := range held {
		holes, _ := kin.Get[int](tool, "holes")
		f.Equal(holes, i+1) // handed over from one kind to the other
		f.Do(tool, "fields")
		tool.Release()
	}
	contract.Eventually(t, "all versions have gone", func() bool { return l.parts().ID == "" })
}

func TestRollbackRestoresWhatARemoteDocumentLeftRunning(t *testing.T) {
	for _, where := range []string{"in an exec-dir", "elsewhere"} {
		t.Run(where, func(t *testing.T) {
			var options wasm.Options
			if where == "in an exec-dir" {
				options.ExecDirs = []string{filepath.Dir(partsProgram(t))}
			}
			l, f := newLoader(t, options), contract.NewFixture(t)
			manager := config.New(f.Root, config.Options{Modules: l})
			document := func(env string, depth int) string {
				return fmt.Sprintf("modules: {parts: {exec: %s, env: %s}}\nobjects: {d: {type: drill, bit: steel, depth: %d}}", partsProgram(t), env, depth)
			}
			f.Must(apply(t, manager, document("{OWN: x}", 1), false))
			f.Must(apply(t, manager, document("{$keep: true}", 2), true))
			f.Must(apply(t, manager, "objects: {}", true))
			contract.Eventually(t, "it is unloaded", func() bool { return l.parts().ID == "" })
			f.Equal(errors.Is(apply(t, manager, document("{OWN: x}", 2), true), fs.ErrPermission), true)

			_, err := manager.Rollback(t.Context(), 3, 0)
			f.Must(err)
			f.Equal(strings.Contains(f.Do(toolAt(f, "/objects/d"), "surroundings"), "OWN=x"), true)
		})
	}
}

// A stall tells its tree's channel that it is being realized, and fails a moment later.
type stall struct{ kin.Object }

var _ = kin.Define("stall", func(c *kin.Def[stall]) {
	c.UserCreatable()
	c.OnRealize(func(s *stall, _ context.Context) error {
		began, _ := kin.Service[chan struct{}](s)
		close(began)
		time.Sleep(100 * time.Millisecond)
		return errors.New("stalled")
	})
})

func TestObjectAddedDuringAFailedUpgradeIsOfTheOldVersion(t *testing.T) {
	l, f, dir := newLoader(t, wasm.Options{}), contract.NewFixture(t), t.TempDir()
	manager, began := config.New(f.Root, config.Options{Modules: l}), make(chan struct{})
	kin.Provide(f.Root, began)
	content, err := os.ReadFile(partsProgram(t))
	f.Must(err)
	next := copyTo(t, filepath.Join(dir, "next"), write(t, dir, "content", append(content, '2')))
	f.Must(apply(t, manager, fmt.Sprintf("modules: {parts: {exec: %s}}\nobjects: {}", partsProgram(t)), false))
	old, _ := kin.Lookup("drill")
	upgrade := parse(t, fmt.Sprintf("modules: {parts: {exec: %s}}\nobjects: {s: {type: stall}}", next), false)
	failed := make(chan error, 1)
	go func() { _, err := manager.Apply(t.Context(), upgrade); failed <- err }()
	select {
	case <-began:
	case err := <-failed:
		t.Fatal(err)
	}
	path, err := qmp.AddObject(t.Context(), f.Root, "drill,id=d,bit=steel")
	f.Must(err)
	wantError(t, <-failed, "stalled")
	added, err := kin.Resolve(f.Root, path)
	f.Must(err)
	f.Equal(added.Class() == old, true)
}

func TestRollbackRunsTheCodeThatItsRevisionRan(t *testing.T) {
	l, f, dir := newLoader(t, wasm.Options{}), contract.NewFixture(t), t.TempDir()
	manager := config.New(f.Root, config.Options{Modules: l})
	install := func(name, trailer string) string {
		content, err := os.ReadFile(partsProgram(t))
		f.Must(err)
		draft := copyTo(t, filepath.Join(dir, "draft"), write(t, dir, "content", append(content, trailer...)))
		f.Must(os.Rename(draft, filepath.Join(dir, name)))
		return filepath.Join(dir, name)
	}
	document := func(depth int) string {
		return fmt.Sprintf("modules: {parts: {exec: %s/parts}}\nobjects: {d: {type: drill, bit: steel, depth: %d}}", dir, depth)
	}
	rollback := func(revision uint64) error {
		_, err := manager.Rollback(t.Context(), revision, 0)
		return err
	}
	install("parts", "1")
	f.Must(apply(t, manager, document(1), false))
	f.Must(apply(t, manager, document(2), false))
	first := l.parts().SHA256

	install("parts", "2")
	f.Must(rollback(2)) // its module is still running
	f.Equal(l.parts().SHA256, first)
	doc, err := config.Parse("t.yaml", []byte("kin: 1\n"+document(1)))
	f.Must(err)
	_, err = manager.ApplyWith(t.Context(), doc, config.ApplyOptions{ConfirmWithin: time.Hour})
	wantError(t, err, "could not be rolled back")
	f.Must(apply(t, manager, document(1), false))
	wantError(t, rollback(2), "has changed since that revision ran it", first)

	plan, err := manager.Upgrade(t.Context(), config.Module{Exec: install("parts-3", "3")})
	f.Must(err)
	third := l.parts().SHA256
	install("parts", "1")
	f.Must(rollback(2))
	f.Equal(l.parts().SHA256, first)
	f.Must(rollback(plan.Revision))
	f.Equal(l.parts().SHA256, third)
}

func TestRecordsOfAModulesObjectAreFiledUnderItsPath(t *testing.T) {
	loadParts(t, config.Module{Exec: partsProgram(t)})
	f, log := contract.NewFixture(t), logs.New(io.Discard, logs.Options{})
	log.Attach(f.Root)
	tool := f.Add("drill", nil)
	f.Do(tool, "log")
	records := log.Read(logs.Query{Path: kin.Path(tool)}).Records
	if len(records) != 1 || records[0].Message != "deep" || len(records[0].Attrs) != 2 {
		t.Errorf("got %+v; want the record with its two attributes", records)
	}
}
