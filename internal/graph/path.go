package graph

import "strings"

// Split returns the names of a path, leaving out empty ones.
func Split(path string) []string { return AppendNames(nil, path) }

// AppendNames appends what Split returns.
func AppendNames(names []string, path string) []string {
	for start, end := 0, 0; start < len(path); start = end + 1 {
		for end = start; end < len(path) && path[end] != '/'; { // quicker than strings.Cut for short names
			end++
		}
		if end > start {
			names = append(names, path[start:end])
		}
	}
	return names
}

// Within reports whether a canonical path is top or lies below it.
func Within(path, top string) bool {
	rest, ok := strings.CutPrefix(path, strings.TrimSuffix(top, "/"))
	return ok && (rest == "" || rest[0] == '/')
}

// A Step returns the node that a name leads to from another, or the zero N.
type Step[N comparable] func(from N, name string) N

// Descend follows names from n. If one leads nowhere, it returns the zero N, with
// the last node that it reached and that name.
func (step Step[N]) Descend(n N, names []string) (found, stuck N, name string) {
	for _, name := range names {
		next := step(n, name)
		if next == found {
			return found, n, name
		}
		n = next
	}
	return n, stuck, ""
}

// A Match is where a partial path began, and where it led.
type Match[N any] struct{ Start, End N }

// Search follows names from each of starts, and returns the matches whose end is
// wanted. If there are none it returns one that is not, if any, so that the
// caller can say what is wrong with it. More than one match is an ambiguity.
func (step Step[N]) Search(starts []N, names []string, wanted func(N) bool) (matches []Match[N]) {
	var none N
	var unwanted []Match[N]
	for _, start := range starts {
		switch end, _, _ := step.Descend(start, names); {
		case end == none:
		case wanted(end):
			matches = append(matches, Match[N]{start, end})
		default:
			unwanted = append(unwanted[:0], Match[N]{start, end})
		}
	}
	if matches == nil {
		return unwanted
	}
	return matches
}
