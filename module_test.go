package kin_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/bridge"
)

var seam = kin.Seam(bridge.Key{})

type moduleBase struct{ kin.Object }

var (
	moduleVersion = kin.NewMethod[moduleBase, kin.Void, string]("module-version")
	moduleExtra   = kin.NewMethod[moduleBase, kin.Void, string]("module-extra")

	moduleBaseClass = kin.Define("module-base", func(c *kin.Def[moduleBase]) {
		c.Reserve("module-slot")
		kin.Implement(c, moduleVersion, func(*moduleBase, context.Context, kin.Void) (string, error) { return "host", nil })
		c.Variant("module-final", func(c *kin.Def[moduleBase]) { c.Final() })
	})
)

func answer(text string) func(*kin.Object, context.Context, any, any) error {
	return func(_ *kin.Object, _ context.Context, _, out any) error { *out.(*string) = text; return nil }
}

// loadModule loads classes given as "name<parent", which answer with the version.
func loadModule(t *testing.T, spec kin.ModuleSpec, classes ...string) (*kin.Module, error) {
	l, err := kin.BeginLoad(t.Context(), spec)
	if err != nil {
		return nil, err
	}
	for _, c := range classes {
		name, parent, _ := strings.Cut(c, "<")
		l.Define(name, parent, func(d *kin.Def[kin.Object]) { seam.Proxy(d, moduleVersion, answer(spec.Version)) })
	}
	m, err := l.Commit(t.Context())
	if err == nil {
		t.Cleanup(m.Retire)
	}
	return m, err
}

func mustLoad(t *testing.T, spec kin.ModuleSpec, classes ...string) *kin.Module {
	t.Helper()
	m, err := loadModule(t, spec, classes...)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// versionOf returns what a new object of the class answers, or why there is none.
func versionOf(class string, m *kin.Method[moduleBase, kin.Void, string]) string {
	o, err := kin.NewByName(class)
	if err != nil {
		return "no class"
	}
	defer o.Release()
	base, _ := kin.As[*moduleBase](o)
	if v, err := m.Send(context.Background(), base, kin.Void{}); err == nil {
		return v
	}
	return "no method"
}

func TestLinkedCodeHasAModule(t *testing.T) {
	m := moduleBaseClass.Module()
	if m.ID() != "github.com/kin/kin_test" || m.Version() == "" || !m.LinkedIn() || !errors.Is(m.Unload(), kin.ErrInUse) {
		t.Errorf("module %s %s", m.ID(), m.Version())
	}
}

func TestFailedLoadRegistersNothing(t *testing.T) {
	mustLoad(t, kin.ModuleSpec{ID: "lib", Version: "1.4.0"})
	for want, c := range map[string]struct {
		spec  kin.ModuleSpec
		class string
	}{
		"already defined":        {class: "container<object"},
		"twice":                  {class: "m-good<object"},
		`no class "module-bas"`:  {class: "m-bad<module-bas"},
		"descends from itself":   {class: "m-bad<m-bad"},
		"which is final":         {class: "m-bad<module-final"},
		`requires module "lb"`:   {spec: kin.ModuleSpec{Requires: map[string]string{"lb": ""}}},
		"1.5 of module lib":      {spec: kin.ModuleSpec{Requires: map[string]string{"lib": "1.5"}}},
		"0.9.0 of module lib":    {spec: kin.ModuleSpec{Requires: map[string]string{"lib": "0.9.0"}}},
		"start: refused":         {spec: kin.ModuleSpec{Start: func(context.Context) error { return errors.New("refused") }}},
		"start: panic: all gone": {spec: kin.ModuleSpec{Start: func(context.Context) error { panic("all gone") }}},
	} {
		c.spec.ID, c.spec.Version = "m", "1"
		c.spec.Stop = func() { t.Errorf("%s: stopped without a start", want) }
		classes := slices.DeleteFunc([]string{"m-good<module-base", c.class}, func(s string) bool { return s == "" })
		if _, err := loadModule(t, c.spec, classes...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %q", err, want)
		}
		if _, err := kin.LookupModule("m"); err == nil || versionOf("m-good", moduleVersion) != "no class" {
			t.Fatalf("%s: something is registered", want)
		}
	}
	mustLoad(t, kin.ModuleSpec{ID: "m", Version: "1", Requires: map[string]string{"lib": "v1.3"}}, "m-sub<m-good", "m-good<module-base")
	if got := versionOf("m-sub", moduleVersion); got != "1" {
		t.Errorf("the corrected module answers %s", got)
	}
}

func TestLoadsTakeTurns(t *testing.T) {
	first, err := kin.BeginLoad(t.Context(), kin.ModuleSpec{ID: "first", Version: "1"})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if _, err := kin.BeginLoad(ctx, kin.ModuleSpec{ID: "second", Version: "1"}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a second load: %v", err)
	}
	first.Abort()
	mustLoad(t, kin.ModuleSpec{ID: "second", Version: "1"})
}

func TestUnloadNamesEachBlocker(t *testing.T) {
	stops := 0
	m := mustLoad(t, kin.ModuleSpec{ID: "m", Version: "1", Stop: func() { stops++ }}, "m-a<module-base")
	user := mustLoad(t, kin.ModuleSpec{ID: "user", Version: "1", Requires: map[string]string{"m": ""}}, "user-b<m-a")
	class := m.Classes()[0]
	root := kin.NewRoot()
	placed, _ := class.New()
	loose, _ := class.New()
	sub, _ := kin.NewByName("user-b")
	if err := kin.Add(t.Context(), root, "here", placed); err != nil || !m.Enter() {
		t.Fatal(err)
	}
	const want = "module m 1 is in use: /here (m-a), instances of m-a in no tree (1), the subclass user-b, the dependent module user, calls in flight (1)"
	if err := m.Unload(); !errors.Is(err, kin.ErrInUse) || err.Error() != want || stops != 0 {
		t.Errorf("after %d stops: %v", stops, err)
	}
	var log strings.Builder
	m.ReportInstances(slog.New(slog.NewTextHandler(&log, nil)))
	if !m.HasInstances() || !strings.Contains(log.String(), "class=m-a instances=2 count=3") {
		t.Errorf("report: %s", &log)
	}

	m.Exit()
	loose.Release()
	sub.Release()
	if err := errors.Join(kin.Close(t.Context(), root), user.Unload(), m.Unload()); err != nil || stops != 1 {
		t.Fatalf("after %d stops: %v", stops, err)
	}
	if _, err := class.New(); !errors.Is(err, kin.ErrUnloaded) || m.Enter() || !errors.Is(m.Unload(), kin.ErrNoModule) {
		t.Errorf("a stale class gave %v", err)
	}
}

func TestAdditionsGoWithTheirModule(t *testing.T) {
	l, err := kin.BeginLoad(t.Context(), kin.ModuleSpec{ID: "m", Version: "1"})
	if err != nil {
		t.Fatal(err)
	}
	l.Extend(moduleBaseClass, func(d *kin.Def[kin.Object]) { seam.Proxy(d, moduleExtra, answer("added")) })
	marked := l.DefineInterface("m-marked", nil)
	m, err := l.Commit(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	unwrap, err := kin.Wrap(moduleBaseClass, moduleVersion, func(*kin.Object, context.Context, any, kin.Func[kin.Object, any, any]) (any, error) {
		return "wrapped", nil
	})
	if err != nil {
		t.Fatal(err)
	}
	m.Defer(unwrap)
	answers := func() string {
		return versionOf("module-base", moduleExtra) + ", " + versionOf("module-base", moduleVersion)
	}
	if got := answers(); got != "added, wrapped" {
		t.Errorf("while loaded: %s", got)
	}
	adopter, err := kin.Subclass(moduleBaseClass, "m-adopter", func(d *kin.Def[moduleBase]) { d.Adopt(marked) })
	if got := fmt.Sprint(m.Blockers(), err); got != "[the subclass m-adopter] <nil>" {
		t.Errorf("blockers: %s", got)
	}
	if err := errors.Join(adopter.Dispose(), m.Unload()); err != nil || answers() != "no method, host" {
		t.Errorf("afterwards: %s, %v", answers(), err)
	}
}

func TestReservedSlotIsNotForOtherModules(t *testing.T) {
	l, err := kin.BeginLoad(t.Context(), kin.ModuleSpec{ID: "m", Version: "1"})
	if err != nil {
		t.Fatal(err)
	}
	l.Define("m-a", "module-base", func(d *kin.Def[kin.Object]) {
		seam.Proxy(d, kin.NewMethod[moduleBase, kin.Void, string]("module-slot"), answer(""))
	})
	if _, err := l.Commit(t.Context()); err == nil || !strings.Contains(err.Error(), "reserved") {
		t.Errorf("got %v", err)
	}
}

func TestUnloadRacesCreation(t *testing.T) {
	for range 500 {
		m := mustLoad(t, kin.ModuleSpec{ID: "m", Version: "1"}, "m-a<module-base")
		class := m.Classes()[0]
		var o *kin.Object
		var creator sync.WaitGroup
		creator.Go(func() { o, _ = class.New() })
		err := m.Unload()
		if creator.Wait(); (o == nil) != (err == nil) {
			t.Fatalf("created %v, and the unload gave %v", o != nil, err)
		}
		if o != nil {
			o.Release()
			m.Retire()
		}
	}
}

func TestUpgradeTakesAndReturnsNames(t *testing.T) {
	version := func(v string) *kin.Module {
		return mustLoad(t, kin.ModuleSpec{ID: "m", Version: v, Upgrade: true}, "m-a<module-base")
	}
	want := func(v string) {
		t.Helper()
		if got := versionOf("m-a", moduleVersion); got != v {
			t.Errorf("the name leads to %s, want %s", got, v)
		}
	}
	old := version("1")
	if _, err := loadModule(t, kin.ModuleSpec{ID: "m", Version: "2"}); !errors.Is(err, kin.ErrExists) {
		t.Errorf("without Upgrade: %v", err)
	}
	veteran, _ := kin.NewByName("m-a")

	abandoned := version("2")
	want("2")
	straggler, _ := kin.NewByName("m-a")
	abandoned.Retire()
	want("1")

	current := version("3")
	old.Retire()
	want("3")
	if !kin.Is(veteran, "m-a") || current.Unload() != nil {
		t.Error("an old object lost its name, or kept the new version")
	}
	want("no class") // a retired version gets nothing back

	veteran.Release()
	straggler.Release()
	for len(old.Classes())+len(abandoned.Classes()) > 0 {
		time.Sleep(time.Millisecond)
	}
}

func TestConsiderUnloads(t *testing.T) {
	lib := mustLoad(t, kin.ModuleSpec{ID: "lib", Version: "1", AutoUnload: true}, "lib-a<module-base")
	mustLoad(t, kin.ModuleSpec{ID: "user", Version: "1", AutoUnload: true}, "user-a<lib-a")
	mustLoad(t, kin.ModuleSpec{ID: "fixed", Version: "1"}, "fixed-a<module-base")
	mustLoad(t, kin.ModuleSpec{ID: "busy", Version: "1", AutoUnload: true}, "busy-a<module-base")
	o, _ := kin.NewByName("busy-a")
	defer o.Release()
	kin.ConsiderUnloads(time.Hour)
	if len(lib.Classes()) == 0 {
		t.Fatal("unloaded before the delay")
	}
	for kin.ConsiderUnloads(0); len(lib.Classes()) > 0; {
		time.Sleep(time.Millisecond)
	}
	for class, want := range map[string]string{"user-a": "no class", "fixed-a": "1", "busy-a": "1"} {
		if got := versionOf(class, moduleVersion); got != want {
			t.Errorf("%s: %s", class, got)
		}
	}
}

func TestBusyModuleDoesNotDelayAnIdleOne(t *testing.T) {
	lib := mustLoad(t, kin.ModuleSpec{ID: "idle-lib", Version: "1", AutoUnload: true}, "idle-lib-a<module-base")
	user := mustLoad(t, kin.ModuleSpec{ID: "idle-user", Version: "1", AutoUnload: true}, "idle-user-a<idle-lib-a")
	busy := mustLoad(t, kin.ModuleSpec{ID: "often-used", Version: "1", AutoUnload: true}, "often-used-a<module-base")
	lib.ConsiderUnload(0) // it has to wait for its user
	user.ConsiderUnload(10 * time.Millisecond)
	for end := time.Now().Add(time.Minute); len(lib.Classes()) > 0; time.Sleep(time.Millisecond) {
		busy.ConsiderUnload(time.Hour)
		if time.Now().After(end) {
			t.Fatal("the idle modules are still loaded")
		}
	}
	if len(busy.Classes()) == 0 {
		t.Error("the busy module was unloaded")
	}
}

func TestLoadChecksItsExtensions(t *testing.T) {
	for want, configure := range map[string]func(*kin.Def[kin.Object]){
		"only to a new class": func(d *kin.Def[kin.Object]) { d.Abstract() },
		`no property "gone"`:  func(d *kin.Def[kin.Object]) { d.Default("gone", 1) },
		"must implement":      func(d *kin.Def[kin.Object]) { d.Require(moduleExtra) },
	} {
		start := func(context.Context) error { return errors.New("it was started") }
		l, err := kin.BeginLoad(t.Context(), kin.ModuleSpec{ID: "checked", Version: "1", Start: start})
		if err != nil {
			t.Fatal(err)
		}
		l.Extend(moduleBaseClass, configure)
		if _, err := l.Commit(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestExtensionBlocksOnlyUntilItsReleaseHasRun(t *testing.T) {
	var log strings.Builder
	l, err := kin.BeginLoad(t.Context(), kin.ModuleSpec{
		ID: "hooked", Version: "1", Stop: func() { panic("broken stop") }, Logger: slog.New(slog.NewTextHandler(&log, nil)),
	})
	if err != nil {
		t.Fatal(err)
	}
	own := l.DefineInterface("hooked-interface", nil)
	l.Extend(moduleBaseClass, func(d *kin.Def[kin.Object]) {
		p := kin.Stored[int]("hooked")
		p.Release = func(*kin.Object) {}
		d.Property(p)
		d.Adopt(own)
	})
	m, err := l.Commit(t.Context())
	root := kin.NewRoot()
	if err := errors.Join(err, kin.Add(t.Context(), root, "a", kin.New[moduleBase]())); err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(m.Blockers()); got != "[/a (module-base)]" {
		t.Errorf("the blockers are %s", got)
	}
	if err := errors.Join(kin.Close(t.Context(), root), m.Unload()); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(log.String(), "broken stop") || !strings.Contains(log.String(), "module_test.go") {
		t.Errorf("the log lacks the panic or its stack: %s", log.String())
	}
}

func TestExtensionKeepsItsModuleUntilUnrealized(t *testing.T) {
	l, err := kin.BeginLoad(t.Context(), kin.ModuleSpec{ID: "hooks", Version: "1"})
	if err != nil {
		t.Fatal(err)
	}
	stops := 0
	l.Extend(moduleBaseClass, func(d *kin.Def[kin.Object]) {
		d.OnUnrealize(func(*kin.Object, context.Context) error { stops++; return nil })
	})
	m, err := l.Commit(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	root := kin.NewRoot()
	if err := kin.Add(t.Context(), root, "o", kin.New[moduleBase]()); err != nil || !errors.Is(m.Unload(), kin.ErrInUse) {
		t.Errorf("the module was unloaded under its hook: %v", err)
	}
	if err := errors.Join(kin.Close(t.Context(), root), m.Unload()); err != nil || stops != 1 {
		t.Errorf("after %d stops: %v", stops, err)
	}
}
