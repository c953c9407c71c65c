package wasm_test

import (
	"context"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
	"github.com/kin/kin/internal/boundary/contract"
	"github.com/kin/kin/internal/boundary/contract/base"
	"github.com/kin/kin/internal/boundary/wire"
	"github.com/kin/kin/visit"
	"github.com/kin/kin/wasm"
)

// assemble returns a guest that is not written in Go, of version 1. It answers describe with
// the manifest. It answers a call by passing the host the request, if there is
// one, and then with the string "hi". It agrees to everything else.
func assemble(version byte, manifest, request []byte) []byte {
	sized := func(parts ...[]byte) []byte {
		body := slices.Concat(parts...)
		return append(binary.AppendUvarint(nil, uint64(len(body))), body...)
	}
	section := func(id byte, entries ...[]byte) []byte {
		return append([]byte{id}, sized([]byte{byte(len(entries))}, slices.Concat(entries...))...)
	}
	const i32, i64, end = 0x7f, 0x7e, 0x0b
	constant := func(op byte, n int64) []byte { // positive, in five or eight bytes
		code := []byte{op}
		for range 4 + 3*int(op-0x41) {
			code, n = append(code, byte(n)|0x80), n>>7
		}
		return append(code, byte(n))
	}
	word := func(n int) []byte { return constant(0x41, int64(n)) }
	// Memory holds the depth-0 replies, then the request, then the inbox.
	memory := slices.Concat([]byte("\x00\x00\x02hi"), []byte{0, 0}, manifest, request)
	inbox := len(memory)
	reply := func(at, size int) []byte { return constant(0x42, int64(at)<<32|int64(size)) }
	on := func(op wire.Op, code ...[]byte) []byte {
		return slices.Concat(word(inbox), []byte{0x2d, 0, 0}, word(int(op)), []byte{0x46, 0x04, 0x40}, slices.Concat(code...), []byte{0x0f, end})
	}
	var callHost []byte
	if request != nil {
		callHost = slices.Concat(word(inbox-len(request)), word(len(request)), word(0), []byte{0x10, 0, 0x1a})
	}
	export := func(name string, kind, index byte) []byte { return append(sized([]byte(name)), kind, index) }
	return slices.Concat([]byte("\x00asm\x01\x00\x00\x00"),
		section(1, []byte{0x60, 0, 1, i32}, []byte{0x60, 2, i32, i32, 1, i32}, []byte{0x60, 2, i32, i32, 1, i64}, []byte{0x60, 3, i32, i32, i32, 1, i32}),
		section(2, slices.Concat(sized([]byte("kin")), export("call", 0, 3))),
		section(3, []byte{0}, []byte{1}, []byte{2}),
		section(5, []byte{0, 32}),
		section(7, export("memory", 2, 0), export("kin_version", 0, 1), export("kin_buffer", 0, 2), export("kin_call", 0, 3)),
		section(10,
			sized([]byte{0}, word(int(version)), []byte{end}),
			sized([]byte{0}, word(inbox), []byte{end}),
			sized([]byte{0}, on(wire.OpDescribe, reply(5, 2+len(manifest))), on(wire.OpCall, callHost, reply(0, 5)),
				word(5), []byte{0x20, 0, 0x3a, 0, 0}, reply(5, 2), []byte{end})), // the depth, and success
		section(11, slices.Concat([]byte{0}, word(0), []byte{end}, sized(memory))))
}

func encoded(t testing.TB, m *wire.Manifest) []byte {
	var e wire.Encoder
	if err := visit.Value(&e, m); err != nil {
		t.Fatal(err)
	}
	return e.Buf
}

func canned(t testing.TB, m *wire.Manifest) []byte { return assemble(1, encoded(t, m), nil) }

// manifest describes a module whose class, the first, implements greet.
func manifest() *wire.Manifest {
	text := &wire.Shape{Kind: "string"}
	return &wire.Manifest{ID: "canned", Version: "1.0.0", Classes: []wire.Class{
		{Name: "canned-tool", Parent: "tool", Exported: true,
			Methods:    []wire.Method{{Name: "greet", In: text, Out: text, Implemented: true}},
			Properties: []wire.Property{{Name: "size", Kind: "var", Declared: true, Shape: &wire.Shape{Kind: "uint16"}}}},
		{Name: "tool", Parent: "object", Properties: []wire.Property{{Name: "gain", Kind: "var", Declared: true, Shape: &wire.Shape{Kind: "int64"}}}},
		{Name: "object"},
	}}
}

func write(t testing.TB, dir, name string, binary []byte) string {
	file := filepath.Join(dir, name)
	if err := os.WriteFile(file, binary, 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func greetCanned(ctx context.Context) (string, error) {
	o, err := kin.NewByName("canned-tool")
	if err != nil {
		return "", err
	}
	defer o.Release()
	tool, ok := kin.As[*base.Tool](o)
	if !ok {
		return "", kin.ErrType
	}
	return base.Greet.Send(ctx, tool, "")
}

func TestBadModulesRegisterNothing(t *testing.T) {
	l, dir := newLoader(t, wasm.Options{}), t.TempDir()
	changed := func(change func(*wire.Manifest, *wire.Class)) []byte {
		m := manifest()
		change(m, &m.Classes[0])
		return canned(t, m)
	}
	good := canned(t, manifest())
	for want, binary := range map[string][]byte{
		"not a WebAssembly file":           []byte("#!/bin/sh"),
		"cut short":                        good[:len(good)-9],
		"does not export kin_version":      good[:8],
		"version 3 of the module boundary": assemble(3, nil, nil),
		"bad manifest":                     assemble(1, []byte{1, 200}, nil),
		"a version such as 1.2.0":          changed(func(m *wire.Manifest, _ *wire.Class) { m.Version = "latest" }),
		`it requires module "absent"`:      changed(func(m *wire.Manifest, _ *wire.Class) { m.Requires = map[string]string{"absent": "1"} }),
		`"journal" is already defined`:     changed(func(_ *wire.Manifest, c *wire.Class) { c.Name = "journal" }),
		`no class "tol"`:                   changed(func(_ *wire.Manifest, c *wire.Class) { c.Parent = "tol" }),
		"descends from itself":             changed(func(_ *wire.Manifest, c *wire.Class) { c.Parent = c.Name }),
		`unknown kind "magic"`:             changed(func(_ *wire.Manifest, c *wire.Class) { c.Properties[0].Kind = "magic" }),
		`"label" is already declared`:      changed(func(_ *wire.Manifest, c *wire.Class) { c.Properties[0].Name = "label" }),
		"it is too large": changed(func(_ *wire.Manifest, c *wire.Class) {
			c.Properties[0].Shape = &wire.Shape{Kind: "bytes", Len: 1 << 30}
		}),
		`method "greet" is (string) string in the host, but (int32) string in the module`: changed(func(_ *wire.Manifest, c *wire.Class) {
			c.Methods[0].In = &wire.Shape{Kind: "int32"}
		}),
		`property "gain" is a var int64 in the host, but a var bool in the module`: changed(func(m *wire.Manifest, _ *wire.Class) {
			m.Classes[1].Properties[0].Shape.Kind = "bool"
		}),
	} {
		_, err := l.Load(t.Context(), config.Module{File: write(t, dir, "bad.wasm", binary)})
		wantError(t, err, "bad.wasm", want)
		if _, err := kin.LookupModule("canned"); err == nil {
			t.Fatalf("%s: the module is loaded", want)
		}
	}
	file := write(t, dir, "good.wasm", good)
	_, err := l.Load(t.Context(), config.Module{File: file, ID: "other"})
	wantError(t, err, `it is module "canned", not "other"`)
	_, err = l.Load(t.Context(), config.Module{File: file, Memory: 1 << 20})
	wantError(t, err, "over limit")

	// It knows few of its parent's members, as if it were built against an older host.
	if _, err := l.Load(t.Context(), config.Module{File: file}); err != nil {
		t.Fatal(err)
	}
	if got, err := greetCanned(t.Context()); got != "hi" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestBrokenUpgradeLeavesTheOldVersion(t *testing.T) {
	l, dir := newLoader(t, wasm.Options{}), t.TempDir()
	f := contract.NewFixture(t)
	manager := config.New(f.Root, config.Options{Modules: l})
	old, err := l.Load(t.Context(), config.Module{File: write(t, dir, "1.wasm", canned(t, manifest()))})
	f.Must(err)
	o, err := kin.NewByName("canned-tool")
	f.Must(errors.Join(err, kin.Add(t.Context(), f.Root, "o", o)))

	next := manifest()
	next.Version = "1.1.0"
	next.Classes[0].Properties[0].Rules.Required = true
	next.Classes[0].Properties[0].Name = "weight"
	_, err = manager.Upgrade(t.Context(), config.Module{File: write(t, dir, "2.wasm", canned(t, next))})
	f.Equal(errors.Is(err, kin.ErrRequired), true)
	class, _ := kin.Lookup("canned-tool")
	f.Equal([]any{class.Module() == old, kin.StateOf(o)}, []any{true, kin.Realized})
	f.Equal(slices.ContainsFunc(l.Modules(), func(m wasm.Info) bool { return m.Version == "1.1.0" }), false)
}

func TestFirstReleasesHandOverIsRefusedWithTheRemedy(t *testing.T) {
	l, dir, f := newLoader(t, wasm.Options{}), t.TempDir(), contract.NewFixture(t)
	manager, m := config.New(f.Root, config.Options{Modules: l}), manifest()
	m.Classes[0].HandsOver = true
	_, err := l.Load(t.Context(), config.Module{File: write(t, dir, "1.wasm", canned(t, m))})
	f.Must(err)
	o, err := kin.NewByName("canned-tool")
	f.Must(errors.Join(err, kin.Add(t.Context(), f.Root, "o", o)))
	m.Version = "1.1.0"
	_, err = manager.Upgrade(t.Context(), config.Module{File: write(t, dir, "2.wasm", canned(t, m))})
	wantError(t, err, "`state:", "remove the hook")
	f.Equal(kin.StateOf(o), kin.Realized)
}

// The guest asks for a new object in each call, and keeps it in none of its own memory.
func TestSandboxMakesOnlySoManyObjects(t *testing.T) {
	const limit = 1 << 16
	l, f := newLoader(t, wasm.Options{}), contract.NewFixture(t)
	request := append(wire.Header{Op: wire.OpNew}.Append(nil), "\x09container"...)
	_, err := l.Load(t.Context(), config.Module{File: write(t, t.TempDir(), "m.wasm", assemble(1, encoded(t, manifest()), request))})
	f.Must(err)
	o, err := kin.NewByName("canned-tool")
	f.Must(err)
	defer o.Release()
	tool, _ := kin.As[*base.Tool](o)
	containers, err := kin.Lookup("container")
	f.Must(err)
	before := containers.Instances()
	for range limit + 100 {
		_, err := base.Greet.Send(t.Context(), tool, "")
		f.Must(err)
	}
	if made := containers.Instances() - before; made > limit || made < limit/2 { // those of other tests may still be going
		t.Errorf("it made %d objects; want %d", made, limit)
	}
}

func TestOnDemandAndIdleUnload(t *testing.T) {
	dir := t.TempDir()
	parent, child := manifest(), manifest()
	parent.AutoUnload, child.AutoUnload = true, true
	child.ID, child.Classes[0] = "child", wire.Class{Name: "canned-child", Parent: "canned-tool", Exported: true}
	write(t, dir, "a-broken.wasm", []byte("junk"))
	write(t, dir, "b.wasm", canned(t, parent))
	write(t, dir, "canned-child.wasm", canned(t, child))
	l := newLoader(t, wasm.Options{Dirs: []string{dir}, IdleUnload: time.Hour})
	kin.SetClassLoader(l.LoadClass)
	defer kin.SetClassLoader(nil)

	if _, err := kin.NewByName("canned-nothing"); !errors.Is(err, kin.ErrNoClass) || !strings.Contains(l.logged(), "a-broken.wasm") {
		t.Errorf("got %v and the log %s", err, l.logged())
	}
	_, err := kin.NewByName("a-broken")
	wantError(t, err, "not a WebAssembly file")
	o, err := kin.NewByName("canned-child")
	if err != nil {
		t.Fatal(err)
	}
	tool, _ := kin.As[*base.Tool](o)
	if got, err := base.Greet.Send(t.Context(), tool, ""); got != "hi" {
		t.Errorf("got %q, %v", got, err)
	}
	wantError(t, l.Unload(t.Context(), "canned"), "the subclass canned-child")
	o.Release()
	kin.ConsiderUnloads(0)
	contract.Eventually(t, "both have gone", func() bool {
		return !slices.ContainsFunc(l.Modules(), func(m wasm.Info) bool { return m.State == "loaded" })
	})
}

func TestIdleModuleGoesAfterItsLastObject(t *testing.T) {
	m := manifest()
	m.AutoUnload = true
	l, file := newLoader(t, wasm.Options{IdleUnload: 10 * time.Millisecond}), write(t, t.TempDir(), "m.wasm", canned(t, m))
	var o *kin.Object
	for o == nil { // the module may go before it is used
		if _, err := l.Load(t.Context(), config.Module{File: file}); err != nil {
			t.Fatal(err)
		}
		o, _ = kin.NewByName("canned-tool")
	}
	module := o.Class().Module()
	time.Sleep(30 * time.Millisecond)
	if len(module.Classes()) == 0 {
		t.Fatal("unloaded while in use")
	}
	o.Release()
	contract.Eventually(t, "it has gone", func() bool { return len(module.Classes()) == 0 })
}

// FuzzGuest gives the host any manifest and any request. Neither may panic it,
// or keep the module from unloading.
func FuzzGuest(f *testing.F) {
	valid := encoded(f, manifest())
	request := func(op wire.Op, body string) []byte {
		return append(wire.Header{Op: op, Handle: 1, Lifetime: wire.Endless}.Append(nil), body...)
	}
	for _, r := range [][]byte{
		nil, {1}, request(wire.OpSend, "\x01\x05greet\x0f(string) string\x01x"), request(wire.OpSend, "\x00\x04what\x00\x00"),
		request(wire.OpStore, "\x04size\x07"), request(wire.OpGet, "\x04gain"), request(wire.OpSet, "\x04gain\x02\x00\x015"),
		request(wire.OpRetain, ""), request(wire.OpRelease, ""), request(wire.OpLog, "\x07\x01m\x00"),
	} {
		f.Add(valid, r)
	}
	file := filepath.Join(f.TempDir(), "fuzz.wasm")
	f.Fuzz(func(t *testing.T, manifest, request []byte) {
		if len(request) == 0 {
			request = nil
		}
		write(t, "", file, assemble(1, manifest, request))
		m, err := wasm.NewLoader(wasm.Options{NoCache: true}).Load(t.Context(), config.Module{File: file})
		if err != nil {
			return
		}
		_, _ = greetCanned(t.Context())
		// A reference that the guest took to its own object is its own leak.
		if err := m.Unload(); err != nil && !(len(request) > 0 && wire.Op(request[0]) == wire.OpRetain) {
			t.Fatal(err)
		}
		m.Retire()
	})
}
