package config_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
)

// A scriptedLoader records the calls that it gets. Package wasm tests documents
// with modules that have classes.
type scriptedLoader struct {
	files map[string]string
	calls []string
}

type scriptedModule struct {
	*scriptedLoader
	config.Module
}

func (l *scriptedLoader) Stage(_ context.Context, m config.Module) (config.StagedModule, error) {
	if m.File == "broken" {
		return nil, errors.New("not a module")
	}
	return scriptedModule{l, m}, nil
}

func (l *scriptedLoader) Unload(context.Context, string) error { return nil }

func (m scriptedModule) Action() config.Action {
	switch m.files[m.ID] {
	case "":
		return config.Add
	case m.File:
		return config.Keep
	}
	return config.Replace
}

func (m scriptedModule) Commit(context.Context) error {
	m.files[m.ID], m.calls = m.File, append(m.calls, "commit "+m.ID)
	return nil
}

func (m scriptedModule) Abort(context.Context) error {
	m.calls = append(m.calls, "abort "+m.ID)
	return nil
}

func TestModulesFollowTheApply(t *testing.T) {
	loader := &scriptedLoader{files: map[string]string{}}
	w := newWorld(t, config.Options{Modules: loader})
	apply := func(text string) (string, error) {
		doc, err := config.Parse("/etc/t.yaml", []byte("kin: 1\n"+text))
		w.must(err)
		loader.calls = nil
		_, err = w.Apply(t.Context(), doc)
		return strings.Join(loader.calls, ", "), err
	}
	calls, err := apply("modules: {a: a1, b: {file: b1, memory: 64M, timeout: 1s}}")
	w.must(err)
	w.expect(calls, "commit b, commit a")
	if dump := w.dump(config.YAML); !strings.Contains(dump, "memory: 64M\n    timeout: 1s") {
		t.Errorf("the dump is\n%s", dump)
	}
	if calls, err = apply("modules: {a: a2, b: broken}"); err == nil || calls != "abort a" {
		t.Errorf("with a broken module: %s; %v", calls, err)
	}
	w.journal.inject(func(string) error { return kin.ErrBusy })
	if calls, err = apply("modules: {a: a2, b: b1}\nobjects: {x: {type: part}}"); err == nil || calls != "abort b, abort a" {
		t.Errorf("with a failing realize: %s; %v", calls, err)
	}
}
