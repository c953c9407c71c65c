package config

// A set by hand makes no revision. So the manager remembers which such values
// each document's last plan would overwrite, and an apply at that revision
// may overwrite no others.

import (
	"fmt"
	"slices"
)

// maxPlansSeen bounds that memory. A plan that is forgotten must be made again.
const maxPlansSeen = 64

// overwrites is the values set by hand that a plan would overwrite.
type overwrites map[keyAt]any

type planKey struct {
	revision uint64
	document digest
}

func (c *compiler) overwrites() overwrites {
	found := overwrites{}
	for _, s := range c.specs {
		for i := range s.keys {
			k := &s.keys[i]
			if !k.update {
				continue
			}
			if old := s.old.key(k.prop.Name); old != nil && settableByHand(k.prop) && !same(k.current, old.base) {
				found[keyAt{s.path, k.prop.Name}] = k.current
			}
		}
	}
	return found
}

// notePlan needs the turn, as does checkOverwrites.
func (m *Manager) notePlan(t *transaction) {
	shown := t.overwrites()
	if len(shown) == 0 && len(m.plansSeen) == 0 {
		return
	}
	for key := range m.plansSeen {
		if key.revision != t.before.revision || len(m.plansSeen) >= maxPlansSeen {
			delete(m.plansSeen, key)
		}
	}
	m.plansSeen[planKey{t.before.revision, t.doc.source.digest()}] = shown
}

func (m *Manager) checkOverwrites(t *transaction) error {
	now := t.overwrites()
	if len(now) == 0 {
		return nil
	}
	shown := m.plansSeen[planKey{t.before.revision, t.doc.source.digest()}]
	var unseen []string
	for at, value := range now {
		if was, ok := shown[at]; !ok || !same(was, value) {
			unseen = append(unseen, at.path+" "+at.property)
		}
	}
	if unseen == nil {
		return nil
	}
	slices.Sort(unseen)
	return fmt.Errorf("%w: it would overwrite what was set by hand since its plan: %s; plan again", ErrConflict, printable(abridge(unseen, ", ")))
}

func (t *transaction) checkRevision(revision uint64) error {
	if now := t.before.revision; revision != 0 && revision != now {
		return fmt.Errorf("%w: planned against revision %d, but the tree is at revision %d; plan again", ErrConflict, revision, now)
	}
	return nil
}
