package config

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/errs"
)

// If an optional object does not realize where a working one runs, its replacement
// is held back: the document is planned again, with the record of the working
// object in place of what it says there. The supervisor then retries the document.

// A setback is why the replacement of an object is held back.
type setback struct {
	cause error
	since time.Time
}

func (s *setback) Error() string {
	return "its replacement did not realize, so the old object stays: " + s.cause.Error()
}

func (s *setback) Unwrap() error { return s.cause }

// holdBack reports whether the transaction can go on without the replacement that err names.
func (t *transaction) holdBack(err error) bool {
	e, ok := errors.AsType[*kin.Error](err)
	if !ok || e.Phase == "" || e.Phase == "validate" || t.ctx.Err() != nil || errors.Is(err, kin.ErrBusy) {
		return false
	}
	for path := e.Path; len(path) > len(objectsPath); path = parentPath(path) {
		i := slices.IndexFunc(t.specs, func(s *spec) bool { return s.path == path })
		if i < 0 || !t.specs[i].policy.optional {
			continue
		}
		if t.specs[i].fate != Replace || t.heldBack[path] != nil || t.before.index[path] == nil {
			return false
		}
		held := &setback{e, time.Now()}
		if earlier := t.before.heldBack[path]; earlier != nil {
			held.since = earlier.since
		}
		t.heldBack[path] = held
		return true
	}
	return false
}

// retain completes s, which has its place, from the record of the running object.
func (c *compiler) retain(s *spec) {
	old := s.old
	class := c.find(s.obj.Class().Name(), s, s.pos)
	if class == nil {
		return
	}
	s.class = c.classes.describe(class)
	retainChild := func(p *kin.Property, name string) *spec {
		child := &spec{parent: s, slot: p, name: name, pos: s.pos, path: s.path + "/" + name}
		if kin.ChildOf(s.obj, name) == nil || c.before.index[child.path] == nil {
			return nil
		}
		child.policy = c.before.index[child.path].policy
		c.enter(child)
		c.retain(child)
		return child
	}
	for _, p := range s.class.unasked {
		if p.Embedded {
			retainChild(p, p.Name)
		}
	}
	for _, was := range old.keys {
		k := key{prop: s.class.byName[was.prop.Name], written: was.written, value: was.value}
		if k.prop == nil {
			continue
		}
		for _, it := range was.items {
			if !it.inline {
				k.items = append(k.items, item{link: it.path(), pos: s.pos})
			} else if child := retainChild(k.prop, it.spec.name); child != nil {
				k.items = append(k.items, item{target: target{spec: child}, inline: true, pos: s.pos})
			}
		}
		s.keys = append(s.keys, k)
	}
}

func (c *compiler) heldBackSteps() (steps []Step) {
	for _, path := range slices.Sorted(maps.Keys(c.heldBack)) {
		steps = append(steps, Step{Action: Replace, Path: path, Type: c.index[path].class.Name(), Reason: "held back, as it did not realize"})
	}
	return steps
}

// retryKey stands for the retry of a document among the supervisor's paths.
const retryKey = "replacements"

// showSetbacks brings the health of objects into line with the record r, which follows before.
func (m *Manager) showSetbacks(before, r *record) {
	for path := range before.heldBack {
		o := childAt(m.root, path)
		if o == nil || r.heldBack[path] != nil {
			continue
		}
		if _, ours := kin.HealthOf(o).Cause.(*setback); ours {
			kin.Degrade(o, nil)
		}
	}
	for path, held := range r.heldBack {
		if o := childAt(m.root, path); o != nil {
			kin.Degrade(o, held)
		}
	}
	if r.retries() {
		m.supervisor.tend(retryKey, m.retry)
	}
}

// retries reports whether any replacement that is held back is to be tried unasked.
func (r *record) retries() bool {
	for path := range r.heldBack {
		if !r.index[path].policy.manual {
			return true
		}
	}
	return false
}

// planRetry is planDocument, but fails if an object has been deleted by hand,
// as only an apply may bring it back.
func (t *transaction) planRetry() error {
	err := t.planDocument()
	if err != nil {
		return err
	}
	for _, s := range t.specs {
		if s.fate == Add && t.before.index[s.path] != nil {
			return &kin.Error{Path: s.path, Err: kin.ErrNoObject}
		}
	}
	return nil
}

// retry tries the replacements that are held back. It loads no module, makes
// no revision, and gives way to any apply.
func (m *Manager) retry(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	done, err := m.turn.take(ctx, func() { cancel(errYielded) })
	if err != nil {
		return err
	}
	defer done()
	before := m.record.Load()
	if !before.retries() {
		return nil
	}
	t := m.begin(ctx, before.pending)
	defer t.end()
	t.modules.named, t.modules.loaded = before.modules, before.loaded
	for path, held := range before.heldBack {
		if before.index[path].policy.manual {
			t.heldBack[path] = held
		}
	}
	change, r, err := t.execute(t.planRetry, t.stageDocument)
	if change == nil {
		if ctx.Err() == nil {
			kin.Logger(m.root).Warn("cannot retry the replacements that are held back; apply the document", "err", err)
		}
		return errs.Join(err, context.Cause(ctx))
	}
	r.revision = before.revision
	m.record.Store(r)
	for path := range before.heldBack {
		if o := childAt(m.root, path); o != nil && r.heldBack[path] == nil {
			kin.Logger(o).Info("replaced")
		}
	}
	m.showSetbacks(before, r)
	m.supervisor.survey(m.root)
	return nil
}
