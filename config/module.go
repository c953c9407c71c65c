package config

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/errs"
	"github.com/kin/kin/visit"
)

// A Module is one entry of a document's modules section.
type Module struct {
	ID      string        // the entry's key; the file must declare the same id
	File    string        // as written in the document
	Dir     string        // the document's directory, which a relative File starts from
	SHA256  string        // in lower-case hexadecimal, or "" to accept any content
	Memory  uint64        // in bytes, or 0 for the loader's default
	Timeout time.Duration // for each call, or 0 for the loader's default

	// Remote reports that a remote caller sent the document. The loader must
	// then read only from the directories set aside for modules.
	Remote bool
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
type StagedModule interface {
	// Action is [Add] for a new module, [Replace] for an upgrade, and [Keep]
	// if the same content is already loaded with the same limits.
	Action() Action

	// Commit makes the load final and retires the previous version. It is
	// called after that version's objects have been replaced.
	Commit(ctx context.Context) error

	// Abort undoes the load, and gives the previous version its names back.
	Abort(ctx context.Context) error
}

// A moduleEntry is a Module as a document writes it. A lone string is its file.
type moduleEntry struct {
	File    string        `kin:"file,required" doc:"the module's file, relative to this document"`
	SHA256  string        `kin:"sha256,optional" doc:"refuse a file with any other digest"`
	Memory  visit.Size    `kin:"memory,optional" doc:"the most memory that it may use"`
	Timeout time.Duration `kin:"timeout,optional" range:"1ms.." doc:"the longest that one call may take"`
}

var moduleField, _ = visit.ParseField("", reflect.TypeFor[moduleEntry]())

// A moduleChange is what one transaction does to modules.
type moduleChange struct {
	loader  ModuleLoader
	named   []Module
	staged  []StagedModule
	ids     []string // of those staged
	loaded  []string // by documents, afterwards
	dropped []string
}

// stageAll loads the modules of a document, and reports whether all of them did.
func (mc *moduleChange) stageAll(c *compiler, entries []visit.Member) bool {
	before := len(c.problems)
	for i := range entries {
		m, ok := c.module(&entries[i])
		if !ok {
			continue
		}
		if err := mc.stage(c.ctx, m); err != nil {
			c.add(atKey(&entries[i]), "/modules/"+brief(m.ID), "", err)
			continue
		}
		mc.named = append(mc.named, m)
		if mc.staged[len(mc.staged)-1].Action() == Add || slices.Contains(c.before.loaded, m.ID) {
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

func (mc *moduleChange) stage(ctx context.Context, m Module) error {
	if mc.loader == nil {
		return errors.New("this program cannot load modules")
	}
	staged, err := mc.loader.Stage(ctx, m)
	if err == nil {
		mc.staged, mc.ids = append(mc.staged, staged), append(mc.ids, m.ID)
	}
	return err
}

func (c *compiler) module(m *visit.Member) (Module, bool) {
	n, path := moduleMapping(m.Value), "/modules/"+brief(m.Name)
	dir := c.files.dir(at(cmp.Or(n.Get("file"), &n)))
	e := expander{doc: c.doc}
	n = e.expand(&n, partOf(moduleField), nil)
	for _, err := range e.errs {
		c.addValueErrors(err, atKey(m), path, "")
	}
	if e.errs != nil {
		return Module{}, false
	}
	value, err := decode(moduleField, &n)
	entry := value.Interface().(moduleEntry)
	if digest, bad := hex.DecodeString(entry.SHA256); err == nil && entry.SHA256 != "" && (bad != nil || len(digest) != 32) {
		err = &visit.Error{Path: "sha256", Err: errors.New("expected 64 hexadecimal digits")}
	}
	err = errs.Join(err, checkName(m.Name))
	c.addValueErrors(err, atKey(m), path, "")
	return Module{m.Name, entry.File, dir, strings.ToLower(entry.SHA256), uint64(entry.Memory), entry.Timeout, c.doc.remote}, err == nil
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
	for _, staged := range slices.Backward(mc.staged) {
		err = errs.Join(err, staged.Commit(ctx))
	}
	for _, id := range mc.dropped {
		if e := mc.loader.Unload(ctx, id); e != nil {
			stuck, err = append(stuck, id), errs.Join(err, e)
		}
	}
	return stuck, err
}
