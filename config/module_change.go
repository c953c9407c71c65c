package config

// An apply stages its modules before it plans, since it needs their classes. They
// are committed after the objects have switched, or aborted if the apply fails.

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/errs"
	"github.com/kin/kin/visit"
)

func digestOf(staged StagedModule) string {
	if s, ok := staged.(interface{ SHA256() string }); ok {
		return s.SHA256()
	}
	return ""
}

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
