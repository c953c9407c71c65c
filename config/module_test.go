package config_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
)

// A versionLoader makes the module "plug", whose one class is a part, in the
// version that the name of its file gives.
type versionLoader struct{}

type stagedVersion struct{ old, new *kin.Module }

func (versionLoader) Stage(ctx context.Context, m config.Module) (config.StagedModule, error) {
	old, _ := kin.LookupModule("plug")
	if old != nil && old.Version() == m.File {
		return stagedVersion{}, nil
	}
	load, err := kin.BeginLoad(ctx, kin.ModuleSpec{ID: "plug", Version: m.File, Upgrade: true})
	if err != nil {
		return nil, err
	}
	defer load.Abort()
	load.Define("plug", "part", func(c *kin.Def[kin.Object]) {
		c.Property(kin.Stored[kin.Var[string]](`version default:"` + m.File + `"`))
	})
	loaded, err := load.Commit(ctx)
	return stagedVersion{old, loaded}, err
}

func (versionLoader) Unload(_ context.Context, id string) error {
	m, _ := kin.LookupModule(id)
	return unload(m)
}

func unload(m *kin.Module) error {
	if m == nil {
		return nil
	}
	return m.Unload()
}

func (s stagedVersion) Action() config.Action {
	switch {
	case s.new == nil:
		return config.Keep
	case s.old == nil:
		return config.Add
	}
	return config.Replace
}

func (s stagedVersion) Commit(context.Context) error { return unload(s.old) }
func (s stagedVersion) Abort(context.Context) error  { return unload(s.new) }

func TestModules(t *testing.T) {
	w := newWorld(t, config.Options{Modules: versionLoader{}})
	objects := []string{"a: {type: plug, label: x, level: 2, peer: b, parts: [{id: i, token: t}]}", "b: {type: part}", "c: {type: part, peer: a}"}
	with := func(version string) *config.Document {
		doc, err := config.Parse("t.yaml", []byte("kin: 1\nmodules: {plug: {file: '"+version+"', memory: 64M}}\nobjects:\n  "+strings.Join(objects, "\n  ")))
		w.must(err)
		return doc
	}
	apply := func(version string) string {
		t.Helper()
		plan, err := w.Apply(t.Context(), with(version))
		w.must(err)
		return strings.Join(strings.Fields(plan.String()), " ")
	}
	versions := func() (list string) {
		for _, name := range []string{"c/peer", "mine"} {
			version, _ := kin.Get[string](w.part(name), "version")
			list += version
		}
		return list
	}
	w.must(config.Check(t.Context(), with("1"), config.Options{Modules: versionLoader{}}))
	_, err := kin.Lookup("plug")
	w.expect(errors.Is(err, kin.ErrNoClass), true)

	apply("1")
	mine, err := kin.NewByName("plug")
	w.must(errors.Join(err, kin.Set(mine, "label", "mine"), kin.Set(mine, "peer", w.part("a"))))
	w.must(kin.Add(t.Context(), kin.ChildOf(w.root, "objects"), "mine", mine))
	w.must(w.part("a").Level.Set(7))
	const kept = "keep /objects/a level: 7, set by hand (otherwise 2)"
	w.expect(apply("1"), kept)

	tree := w.snapshot()
	w.journal.inject(func(string) error { return kin.ErrState })
	_, applyErr := w.Apply(t.Context(), with("2"))
	_, upgradeErr := w.Upgrade(t.Context(), config.Module{File: "2"})
	w.expect(errors.Is(applyErr, kin.ErrState) && errors.Is(upgradeErr, kin.ErrState), true)
	w.expect(w.snapshot(), tree)
	w.journal.inject(nil)

	w.expect(apply("2"), "replace module plug replace /objects/a (plug): module plug was upgraded "+kept+
		" replace /objects/a/parts[i] (part): its owner is replaced replace /objects/mine (plug): module plug was upgraded")
	w.expect(versions(), "22")
	_, err = w.Upgrade(t.Context(), config.Module{File: "3"})
	w.must(err)
	w.expect(versions(), "33")
	w.expect(w.part("mine").Label+w.part("mine/peer").Label+w.part("a/parts[i]").Token.Get(), "minext")
	w.expect(apply("3"), kept)

	w.refuse(kin.ErrNoClass, objects...) // without its modules section
	w.must(kin.Remove(t.Context(), w.part("mine")))
	w.expect(w.apply("b: {type: part}"), "remove a (plug); remove a/parts[i] (part); remove c (part); remove module plug")
	_, err = kin.LookupModule("plug")
	w.expect(errors.Is(err, kin.ErrNoModule), true)
}
