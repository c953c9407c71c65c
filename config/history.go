package config

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// The history keeps so many revisions, within a bound on their texts and files,
// and beside them so many applies that made none.
const (
	maxRevisions     = 20
	maxRevisionBytes = 128 << 20
	maxOtherEntries  = 30
)

// ErrNoRevision reports a revision that the history does not hold.
var ErrNoRevision = errors.New("no such revision")

// An Outcome is what became of an apply.
type Outcome string

// The outcomes.
const (
	Applied    Outcome = "applied"  // it took effect
	Refused    Outcome = "refused"  // the document had problems
	Failed     Outcome = "failed"   // an object did not realize, so it was undone
	Conflicted Outcome = "conflict" // its plan was out of date
)

// EnumValues lists the outcomes.
func (Outcome) EnumValues() []string { return []string{"applied", "refused", "failed", "conflict"} }

func outcomeOf(plan *Plan, err error) Outcome {
	switch {
	case plan != nil && plan.Applied:
		return Applied
	case errors.Is(err, ErrConflict):
		return Conflicted
	case plan == nil:
		return Refused
	}
	return Failed
}

// An Entry is one apply, rollback or upgrade in the history. It holds no secret.
type Entry struct {
	Time       time.Time `kin:"time"`
	Source     string    `kin:"source" doc:"the document's files, or what else it came from"`
	Outcome    Outcome   `kin:"outcome"`
	Revision   uint64    `kin:"revision" doc:"that the tree was at afterwards"`
	Restorable bool      `kin:"restorable" doc:"it made that revision, and a rollback can bring it back"`
	Steps      []Step    `kin:"steps" doc:"the first 1000 of its plan"`
	Error      string    `kin:"error,optional" doc:"why it did not take effect, or a warning"`

	Totals map[Action]int `kin:"totals,optional" doc:"how many steps of each action its plan had"`
}

// A snapshot is all that a document needs to be applied again. It is immutable.
type snapshot struct {
	source  Source
	remote  bool
	kept    map[keyAt]any // the values that $keep stood for
	modules []namedModule // as they ran, which after an upgrade is not as the text says
}

// A keyAt names a property of the object at a path.
type keyAt struct{ path, property string }

// firstSnapshot is revision 1.
var firstSnapshot = &snapshot{source: Source{Name: "revision 1", Text: []byte("kin: 1\nobjects: {}")}}

func (s *snapshot) size() (n int) {
	for _, f := range s.source.texts() {
		n += len(f.Text)
	}
	for _, content := range s.source.Files {
		n += len(content)
	}
	return n
}

func (m *Manager) documentOf(s *snapshot) (*Document, error) {
	doc, err := m.parser(s.remote).parse(s.source, false)
	if err == nil {
		doc.restored = s
	}
	return doc, err
}

type history struct {
	mu         sync.Mutex
	entries    []*Entry             // oldest first
	snapshots  map[uint64]*snapshot // of the restorable ones
	current    *snapshot
	rolledBack *snapshot // what the last rollback left, until another revision is made
}

// add records an apply.
func (h *history) add(source string, revision uint64, plan *Plan, err error) *Entry {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.append(source, revision, plan, err, false)
}

// append needs mu.
func (h *history) append(source string, revision uint64, plan *Plan, err error, restorable bool) *Entry {
	e := &Entry{Time: time.Now(), Source: source, Outcome: outcomeOf(plan, err), Revision: revision, Restorable: restorable, Totals: plan.totals()}
	if plan != nil {
		e.Steps = slices.Clone(plan.Steps[:min(len(plan.Steps), maxStatusSteps)])
	}
	h.entries = append(h.entries, e)
	h.trim()
	return e
}

// commit records an operation that took effect, and returns the snapshot that it follows.
func (h *history) commit(op operation, t *transaction) (e *Entry, previous *snapshot) {
	h.mu.Lock()
	defer h.mu.Unlock()
	revision, made := t.plan.Revision, t.plan.Revision != t.before.revision
	previous = h.current
	if op.back {
		h.rolledBack = previous
	} else if made {
		h.rolledBack = nil
	}
	if op.upgrade { // it leaves the document as it was
		h.current = &snapshot{previous.source, previous.remote, previous.kept, t.modules.named}
	} else {
		h.current = &snapshot{t.doc.source, t.doc.remote, t.kept, t.modules.named}
	}
	if made || h.snapshots[revision] != nil {
		h.snapshots[revision] = h.current
	}
	return h.append(op.source, revision, t.plan, nil, made), previous
}

// trim drops the oldest entries. It keeps the last two revisions whatever their size.
func (h *history) trim() {
	var revisions, bytes, others int
	for i, e := range slices.Backward(h.entries) {
		if e.Restorable {
			revisions, bytes = revisions+1, bytes+h.snapshots[e.Revision].size()
		} else {
			others++
		}
		switch {
		case e.Restorable && (revisions > maxRevisions || revisions > 2 && bytes > maxRevisionBytes):
			delete(h.snapshots, e.Revision)
			h.entries[i] = nil
		case !e.Restorable && others > maxOtherEntries:
			h.entries[i] = nil
		}
	}
	h.entries = slices.DeleteFunc(h.entries, func(e *Entry) bool { return e == nil })
}

func (h *history) setError(e *Entry, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	e.Error = err.Error()
}

// find returns a revision's snapshot. Revision 0 stands for the one before now.
func (h *history) find(revision, now uint64) (uint64, *snapshot, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case revision == 1:
		return 1, firstSnapshot, nil
	case revision == 0 && now <= 2:
		return 0, nil, kindf(ErrNoRevision, "there is no earlier document to go back to; revision 1 is the tree without any")
	case revision == 0:
		revision = now - 1
	}
	if s := h.snapshots[revision]; s != nil {
		return revision, s, nil
	}
	held := []string{"1"}
	for _, r := range slices.Sorted(maps.Keys(h.snapshots)) {
		held = append(held, strconv.FormatUint(r, 10))
	}
	return 0, nil, kindf(ErrNoRevision, "the history has no revision %d; it has %s", revision, strings.Join(held, ", "))
}

// History returns the recent applies, oldest first: the last 20 that made a
// revision, and the last 30 others. Their steps are shared: do not change them.
func (m *Manager) History() []Entry {
	m.history.mu.Lock()
	defer m.history.mu.Unlock()
	entries := make([]Entry, len(m.history.entries))
	for i, e := range m.history.entries {
		entries[i] = *e
	}
	return entries
}

// origin names the files of d, for the history.
func (d *Document) origin() string {
	var names []string
	for _, f := range d.source.texts() {
		names = append(names, brief(cmp.Or(f.Name, "unnamed")))
	}
	if d.remote {
		return printable(abridge(names, " ")) + " (remote)"
	}
	return printable(abridge(names, " "))
}
