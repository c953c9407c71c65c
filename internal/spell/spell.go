// Package spell finds the known name that a person probably meant.
package spell

import (
	"iter"
	"strconv"
	"strings"
)

// maxLen bounds the quadratic distance; longer text is no misspelt name.
const maxLen = 128

// Nearest returns the candidate closest to name, or "" if none is close.
// Case and the choice of '-' or '_' are ignored; ties go to the first in
// alphabetical order.
func Nearest(name string, candidates iter.Seq[string]) string {
	if len(name) > maxLen {
		return ""
	}
	name = fold(name)
	best, limit := "", max(1, (len(name)+1)/3)
	for c := range candidates {
		if len(c) > len(name)+limit || len(c) < len(name)-limit {
			continue
		}
		if d := distance(name, fold(c)); d < limit || d == limit && (best == "" || c < best) {
			best, limit = c, d
		}
	}
	return best
}

// Hint returns ` (did you mean "x"?)` for the nearest candidate, or "".
func Hint(name string, candidates iter.Seq[string]) string {
	if near := Nearest(name, candidates); near != "" {
		return " (did you mean " + strconv.Quote(near) + "?)"
	}
	return ""
}

func fold(s string) string { return strings.ReplaceAll(strings.ToLower(s), "_", "-") }

// distance counts insertions, deletions, substitutions and adjacent swaps.
func distance(a, b string) int {
	n := len(b) + 1
	rows := make([]int, 3*n)
	older, prev, row := rows[:n], rows[n:2*n], rows[2*n:]
	for j := range prev {
		prev[j] = j
	}
	for i := range len(a) {
		row[0] = i + 1
		for j := range len(b) {
			d := prev[j]
			if a[i] != b[j] {
				d = 1 + min(d, prev[j+1], row[j])
				if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
					d = min(d, older[j-1]+1)
				}
			}
			row[j+1] = d
		}
		older, prev, row = prev, row, older
	}
	return prev[len(b)]
}
