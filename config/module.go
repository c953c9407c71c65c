package config

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/errs"
	"github.com/kin/kin/visit"
)

// A Module is one entry of a document's modules section: a WebAssembly file for
// the sandbox, or a program to run as a process.
type Module struct {
	ID      string        // the entry's key; the file must declare the same id
	File    string        // as written in the document
	Exec    string        // the same for a program; a module has either
	Dir     string        // the document's directory, which a relative File or Exec starts from
	SHA256  string        // in lower-case hexadecimal, or "" to accept any content
	Memory  uint64        // in bytes, or 0 for the loader's default
	Timeout time.Duration // for each call, or 0 for the loader's default

	// The arguments and environment of a program.
	Args []string
	Env  map[string]string

	// Remote reports that a remote caller sent the document. The loader must
	// then read only from the directories set aside for modules.
	Remote bool

	// Restored reports that a rollback brings the entry back, so the loader has
	// accepted it before. SHA256 is then that of the content that ran, if known.
	Restored bool
}

// Path returns the path of the file or program.
func (m Module) Path() string { return locate(m.Dir, cmp.Or(m.File, m.Exec)) }

// Validate refuses a module whose fields do not go together.
func (m Module) Validate() error {
	switch {
	case (m.File == "") == (m.Exec == ""):
		return errors.New("a module needs either file, for the sandbox, or exec, for a process")
	case m.File != "" && len(m.Args)+len(m.Env) > 0:
		return errors.New("a sandboxed module has no args or env")
	case m.Exec != "" && m.Memory != 0:
		return errors.New("memory limits only a sandboxed module")
	case m.Timeout < 0:
		return fmt.Errorf("the timeout %v is negative", m.Timeout)
	}
	for name := range m.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			return errors.New(`the name of a variable in env is empty or has "=" in it`)
		}
	}
	return nil
}

// Inherit returns m with the settings of an earlier version in place of those
// that it leaves at zero, as far as they apply to its kind.
func (m Module) Inherit(earlier Module) Module {
	m.Timeout = cmp.Or(m.Timeout, earlier.Timeout)
	if m.Exec == "" {
		m.Memory = cmp.Or(m.Memory, earlier.Memory)
	} else if m.Args == nil && m.Env == nil {
		m.Args, m.Env = earlier.Args, earlier.Env
	}
	return m
}

// A ModuleLoader loads the modules that documents name. Package wasm has one.
// A [Manager] makes one call at a time.
type ModuleLoader interface {
	// Stage loads m, beside the running version if there is one.
	// The caller ends with either Commit or Abort.
	Stage(ctx context.Context, m Module) (StagedModule, error)

	// Unload unloads a module that a document loaded and no longer names.
	Unload(ctx context.Context, id string) error
}

// A StagedModule is a module whose classes can be instantiated, and whose
// loading can still be undone.
//
// If it also has a method SHA256() string, which returns the digest of its
// content, a rollback asks the loader for just that content.
type StagedModule interface {
	// Action is [Add] for a new module, [Replace] for an upgrade, and [Keep]
	// if the same content is already loaded with the same limits.
	Action() Action

	// Commit makes the load final and retires the previous version. It is
	// called once that version's objects have been replaced, while they may still
	// drain. So [kin.ErrInUse] is no failure: that version is left to retire.
	Commit(ctx context.Context) error

	// Abort undoes the load, and gives the previous version its names back.
	Abort(ctx context.Context) error
}

// A moduleEntry is a Module as a document writes it. A lone string is its file.
type moduleEntry struct {
	File    string            `kin:"file,optional" doc:"a WebAssembly file to run in the sandbox, relative to this document"`
	Exec    string            `kin:"exec,optional" doc:"instead, a program to run as a process, with all the rights of the host"`
	SHA256  string            `kin:"sha256,optional" doc:"refuse a file or program with any other digest"`
	Memory  visit.Size        `kin:"memory,optional" doc:"the most memory that a sandboxed module may use"`
	Timeout time.Duration     `kin:"timeout,optional" range:"1ms.." doc:"the longest that one call may take"`
	Args    []string          `kin:"args,optional" doc:"the program's arguments"`
	Env     map[string]string `kin:"env,optional,secret" doc:"the program's environment, beside PATH, TMPDIR and TZ"`
}

// entry returns m as a document would give it, secrets included.
func (m Module) entry() (visit.Node, error) {
	e := moduleEntry{m.Path(), "", m.SHA256, visit.Size(m.Memory), m.Timeout, m.Args, m.Env}
	if m.Exec != "" {
		e.File, e.Exec = "", e.File
	}
	return encodeAny(e)
}

// A namedModule is a module that the last document had, and how that wrote it.
type namedModule struct {
	Module
	written *visit.Node
	digest  string // of the content that was loaded, or "" if its loader does not tell
}

func digestOf(staged StagedModule) string {
	if s, ok := staged.(interface{ SHA256() string }); ok {
		return s.SHA256()
	}
	return ""
}

// shown returns the entry for a dump, with references in place of their values.
func (m namedModule) shown(src *Source) (visit.Node, error) {
	n, err := m.entry()
	written := object()
	for _, key := range []string{"args", "env"} { // a path is shown in full
		if m.written.Get(key) != nil {
			put(&written, key, *m.written.Get(key))
		}
	}
	return redact(&n, partOf(moduleField), &written, src), err
}

var moduleField, _ = visit.ParseField("", reflect.TypeFor[moduleEntry]())

// A moduleChange is what one transaction does to modules.
type moduleChange struct {
	loader  ModuleLoader
	named   []namedModule
	staged  []StagedModule
	ids     []string // of those staged
	loaded  []string // by documents, afterwards
	dropped []string
	before  []*kin.Module // the versions of all those at the commit
}

// stageAll loads the modules of a document, and reports whether all of them did.
func (mc *moduleChange) stageAll(c *compiler, entries []visit.Member) bool {
	before := len(c.problems)
	for i := range entries {
		m, ok := namedModule{written: &entries[i].Value}, true
		if then := c.doc.restored; then != nil {
			m = then.modules[i]
		} else if m.Module, ok = c.module(&entries[i]); !ok {
			continue
		}
		wanted := m.Module
		wanted.SHA256, wanted.Restored = cmp.Or(m.digest, m.SHA256), c.doc.restored != nil
		staged, err := mc.stage(c.ctx, wanted)
		if err != nil {
			c.add(atKey(&entries[i]), "/modules/"+brief(m.ID), "", err)
			continue
		}
		m.digest = digestOf(staged)
		mc.named = append(mc.named, m)
		if staged.Action() == Add || slices.Contains(c.before.loaded, m.ID) {
			mc.loaded = append(mc.loaded, m.ID)
		}
	}
	for _, id := range slices.Backward(c.before.loaded) {
		if _, err := kin.LookupModule(id); err == nil && !slices.Contains(mc.loaded, id) {
			mc.dropped = append(mc.dropped, id)
		}
	}
	c.dropped = mc.dropped
	return len(c.problems) == before && !c.full()
}

func (mc *moduleChange) stage(ctx context.Context, m Module) (StagedModule, error) {
	if mc.loader == nil {
		return nil, errors.New("this program cannot load modules")
	}
	staged, err := mc.loader.Stage(ctx, m)
	if err == nil {
		mc.staged, mc.ids = append(mc.staged, staged), append(mc.ids, m.ID)
	}
	return staged, err
}

func (c *compiler) module(m *visit.Member) (Module, bool) {
	n, path := moduleMapping(m.Value), "/modules/"+brief(m.Name)
	dir := c.files.dir(at(cmp.Or(n.Get("file"), n.Get("exec"), &n)))
	e := expander{doc: c.doc, offline: c.root == nil}
	n = e.expand(&n, partOf(moduleField), c.runningModule(m.Name))
	for _, err := range e.errs {
		c.addValueErrors(err, atKey(m), path, "")
	}
	if e.errs != nil {
		return Module{}, false
	}
	if e.unknown != nil { // only env can be kept, and a check does without it
		n.Members = slices.DeleteFunc(slices.Clone(n.Members), func(m visit.Member) bool { return m.Name == "env" })
	}
	value, err := decode(moduleField, &n)
	entry := value.Interface().(moduleEntry)
	if digest, bad := hex.DecodeString(entry.SHA256); err == nil && entry.SHA256 != "" && (bad != nil || len(digest) != 32) {
		err = &visit.Error{Path: "sha256", Err: errors.New("expected 64 hexadecimal digits")}
	}
	module := Module{
		ID: m.Name, File: entry.File, Exec: entry.Exec, Dir: dir, SHA256: strings.ToLower(entry.SHA256),
		Memory: uint64(entry.Memory), Timeout: entry.Timeout, Args: entry.Args, Env: entry.Env, Remote: c.doc.remote,
	}
	if err == nil {
		err = module.Validate()
	}
	err = errs.Join(err, checkName(m.Name))
	c.addValueErrors(err, atKey(m), path, "")
	return module, err == nil
}

// runningModule returns the entry that $keep takes from, or nil.
func (c *compiler) runningModule(id string) *visit.Node {
	if c.before != nil {
		for _, m := range c.before.modules {
			if n, err := m.entry(); m.ID == id && err == nil {
				return &n
			}
		}
	}
	return nil
}

func (mc *moduleChange) steps() (steps []Step) {
	for i, staged := range mc.staged {
		if staged.Action() != Keep {
			steps = append(steps, Step{Action: staged.Action(), Module: mc.ids[i]})
		}
	}
	return steps
}

func (mc *moduleChange) unloadSteps() (steps []Step) {
	for _, id := range mc.dropped {
		steps = append(steps, Step{Action: Remove, Module: id})
	}
	return steps
}

func (mc *moduleChange) idle() bool { return len(mc.steps())+len(mc.dropped) == 0 }

func (mc *moduleChange) upgrades() bool {
	return slices.ContainsFunc(mc.staged, func(m StagedModule) bool { return m.Action() == Replace })
}

func (mc *moduleChange) abort(ctx context.Context) (err error) {
	for _, staged := range slices.Backward(mc.staged) {
		err = errs.Join(err, staged.Abort(context.WithoutCancel(ctx)))
	}
	return err
}

// commit returns the modules that would not unload, for the next apply to try again.
func (mc *moduleChange) commit(ctx context.Context) (stuck []string, err error) {
	ctx = context.WithoutCancel(ctx)
	if !mc.idle() {
		mc.before = slices.DeleteFunc(kin.Modules(), func(m *kin.Module) bool {
			return !slices.Contains(mc.ids, m.ID()) && !slices.Contains(mc.dropped, m.ID())
		})
	}
	for _, staged := range slices.Backward(mc.staged) {
		if e := staged.Commit(ctx); !errors.Is(e, kin.ErrInUse) {
			err = errs.Join(err, e)
		}
	}
	for _, m := range mc.before {
		if superseded(m) {
			m.Retire()
		}
	}
	for _, id := range mc.dropped {
		if e := mc.drop(ctx, id); e != nil {
			stuck, err = append(stuck, id), errs.Join(err, e)
		}
	}
	return stuck, err
}

// drop unloads a module, or lets it retire if all that it waits for is on its way out.
func (mc *moduleChange) drop(ctx context.Context, id string) error {
	err := mc.loader.Unload(ctx, id)
	m, missing := kin.LookupModule(id)
	if !errors.Is(err, kin.ErrInUse) || missing != nil || slices.ContainsFunc(m.Blockers(), stays) {
		return err
	}
	m.Retire()
	return nil
}

func superseded(m *kin.Module) bool {
	current, _ := kin.LookupModule(m.ID())
	return current != m
}

// stays reports whether a blocker is in a tree, or in a module that has not retired.
func stays(b kin.Blocker) bool {
	var missing error
	switch b.Kind {
	case kin.SubclassBlocker:
		_, missing = kin.Lookup(b.Name)
	case kin.DependentBlocker:
		_, missing = kin.LookupModule(b.Name)
	default:
		return b.Path != ""
	}
	return missing == nil
}

// unloadDrained unloads now the versions that this change has retired, if their
// objects have gone. The others go by themselves later.
func (mc *moduleChange) unloadDrained() {
	for _, m := range mc.before {
		if superseded(m) && !m.HasInstances() {
			_ = m.Unload()
		}
	}
}
