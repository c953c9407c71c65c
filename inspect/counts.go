package inspect

import (
	"cmp"
	"slices"

	"github.com/kin/kin"
)

// A Count is the number of objects of exactly one class, or a change in it.
type Count struct {
	Class     string
	Instances int
	Bytes     int64 // of their structs, without what those point to
}

// Counts is a list of the counts that are not zero, largest first.
type Counts []Count

// CountInstances counts the objects that are not yet finalized. Each class is
// read at its own moment. Versions of one class that are loaded side by side
// are counted together.
func CountInstances() Counts {
	var counts Counts
	for _, module := range kin.Modules() {
		for _, c := range module.Classes() {
			n := c.Instances()
			size, _ := Size(c)
			counts = append(counts, Count{c.Name(), n, int64(n) * int64(size)})
		}
	}
	return counts.Since(nil)
}

// Since returns by how much each count has changed since an earlier list. The
// classes that grew most come first.
func (now Counts) Since(earlier Counts) Counts {
	sums := make(map[string]Count)
	for sign, counts := range map[int]Counts{1: now, -1: earlier} {
		for _, c := range counts {
			sum := sums[c.Class]
			sums[c.Class] = Count{c.Class, sum.Instances + sign*c.Instances, sum.Bytes + int64(sign)*c.Bytes}
		}
	}
	var changes Counts
	for _, c := range sums {
		if c.Instances != 0 {
			changes = append(changes, c)
		}
	}
	slices.SortFunc(changes, func(a, b Count) int {
		return cmp.Or(cmp.Compare(b.Instances, a.Instances), cmp.Compare(a.Class, b.Class))
	})
	return changes
}
