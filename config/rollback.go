package config

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/kin/kin"
)

// Rollback applies the document of an earlier revision again, with the
// variables, files and secrets that it had then. That makes a new revision.
// It is refused if it must load a module whose file has changed since.
// Revision 0 stands for the one before the present. If at is not 0 it is as
// [ApplyOptions].Revision, for a plan that [Manager.PlanRollback] gave.
func (m *Manager) Rollback(ctx context.Context, revision, at uint64) (*Plan, error) {
	now := m.record.Load().revision
	target, doc, err := m.restore(revision, now)
	if err != nil {
		return nil, err
	}
	op := m.applyOperation(doc, ApplyOptions{Revision: at})
	op.source, op.back = fmt.Sprintf("rollback to revision %d", target), true
	if run := op.run; revision == 0 {
		op.run = func(t *transaction) (*kin.Change, *record, error) {
			if err := t.checkRevision(now); err != nil { // an apply came between, so target is no longer the one before
				return nil, nil, err
			}
			return run(t)
		}
	}
	return m.transact(ctx, op)
}

// PlanRollback says what [Manager.Rollback] would do now.
func (m *Manager) PlanRollback(ctx context.Context, revision uint64) (*Plan, error) {
	_, doc, err := m.restore(revision, m.record.Load().revision)
	if err != nil {
		return nil, err
	}
	return m.Plan(ctx, doc)
}

func (m *Manager) restore(revision, now uint64) (uint64, *Document, error) {
	revision, s, err := m.history.find(revision, now)
	if err != nil {
		return 0, nil, err
	}
	doc, err := m.documentOf(s)
	return revision, doc, err
}

// RolledBack reports whether doc has the texts and files of the document that
// the tree was last rolled back from, with no other revision made since. Whoever
// follows a file should then wait for it to change.
func (m *Manager) RolledBack(doc *Document) bool {
	m.history.mu.Lock()
	left, current := m.history.rolledBack, m.history.current
	m.history.mu.Unlock()
	if left == nil {
		return false
	}
	content := doc.source.digest()
	return content == left.source.digest() && content != current.source.digest()
}

type digest [sha256.Size]byte

// digest identifies the content of the texts and files, and not their names,
// which depend on where they were read.
func (s *Source) digest() digest {
	var texts, files []string
	for _, f := range s.texts() {
		texts = append(texts, fmt.Sprintf("%x", sha256.Sum256(f.Text)))
	}
	for _, content := range s.Files {
		files = append(files, fmt.Sprintf("%x", sha256.Sum256(content)))
	}
	slices.Sort(files)
	return sha256.Sum256(fmt.Append(nil, texts, files))
}
