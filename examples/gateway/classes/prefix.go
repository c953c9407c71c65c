package classes

import "slices"

// A prefixTable finds the longest of its prefixes that starts a path, with
// one map lookup for each distinct length.
type prefixTable[T any] struct {
	values  map[string]T
	lengths []int // ascending
}

// add keeps the first value given for a prefix.
func (t *prefixTable[T]) add(prefix string, v T) {
	if _, dup := t.values[prefix]; dup {
		return
	}
	if t.values == nil {
		t.values = make(map[string]T)
	}
	t.values[prefix] = v
	if i, found := slices.BinarySearch(t.lengths, len(prefix)); !found {
		t.lengths = slices.Insert(t.lengths, i, len(prefix))
	}
}

func (t *prefixTable[T]) match(path string) (v T, ok bool) {
	for i := len(t.lengths) - 1; i >= 0 && !ok; i-- {
		if n := t.lengths[i]; n <= len(path) {
			v, ok = t.values[path[:n]]
		}
	}
	return v, ok
}
