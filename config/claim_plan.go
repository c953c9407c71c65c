package config

import (
	"slices"

	"github.com/kin/kin"
)

// claims lists the running objects that the plan changes, or links to.
func (t *transaction) claims() (wanted []claim) {
	var leaving []*kin.Object
	for _, s := range t.specs {
		if !s.changes() {
			continue
		}
		if s.fate == Replace {
			leaving = append(leaving, s.obj)
		}
		if s.old != nil {
			wanted = append(wanted, claim{s.path, true})
		}
		if s.parent != nil && s.parent.fate == Keep {
			wanted = append(wanted, claim{s.parent.path, false})
		}
		for i := range s.keys {
			k := &s.keys[i]
			if !isSlot(k.prop) || s.fate == Keep && !k.update {
				continue
			}
			for _, it := range k.items {
				if it.spec == nil || it.spec.fate == Keep {
					wanted = append(wanted, claim{it.path(), false})
				}
			}
			byHand, _ := k.current.([]string)
			for _, path := range byHand {
				wanted = append(wanted, claim{path, false})
			}
		}
	}
	for _, old := range t.removed {
		wanted, leaving = append(wanted, claim{old.path, true}), append(leaving, old.obj)
	}
	if slices.ContainsFunc(leaving, func(o *kin.Object) bool { return o.Class().Exclusive() || isFailed(o) }) {
		wanted = append(wanted, t.classes.claimsToStop(leaving)...)
	}
	return append(wanted, t.classes.claimsToRebuild(t.stale)...)
}

// claimsToRebuild lists the objects at and below the tops, their parents, and what they use.
func (cs classes) claimsToRebuild(tops []*kin.Object) (wanted []claim) {
	for _, top := range tops {
		if parent := kin.Parent(top); parent != nil {
			wanted = append(wanted, claim{kin.Path(parent), false})
		}
		for o := range kin.Walk(top) {
			wanted = append(wanted, claim{kin.Path(o), true})
		}
	}
	return append(wanted, cs.claimsToStop(tops)...)
}

// claimsToStop lists all that the objects use, near or far, since a last flush
// may pass through any of it.
func (cs classes) claimsToStop(objects []*kin.Object) (wanted []claim) {
	queue, seen := slices.Clone(objects), map[*kin.Object]bool{}
	for i := 0; i < len(queue); i++ {
		o := queue[i]
		if seen[o] {
			continue
		}
		seen[o], queue = true, append(queue, kin.ChildrenOf(o)...)
		wanted = append(wanted, claim{kin.Path(o), false})
		for _, p := range cs.describe(o.Class()).byName {
			if p.Kind != kin.LinkProperty {
				continue
			}
			for _, target := range targetsOf(o, p) {
				if p.Weak || p.Parent { // it leads no further
					wanted = append(wanted, claim{kin.Path(target), false})
				} else {
					queue = append(queue, target)
				}
			}
		}
	}
	return wanted
}
