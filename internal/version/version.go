// Package version compares the versions of modules: up to three dotted numbers,
// with an optional v before them and -suffix or +build after.
package version

import (
	"slices"
	"strconv"
	"strings"
)

// Valid reports whether s is a version.
func Valid(s string) bool {
	_, ok := parse(s)
	return ok
}

// Satisfies reports whether have will do where least is required: it has the
// same major number and is not older. Everything satisfies an empty least. Code
// that has no version of its own, such as "(devel)", satisfies any valid one.
func Satisfies(have, least string) bool {
	if least == "" {
		return true
	}
	want, ok := parse(least)
	if !ok {
		return false
	}
	got, versioned := parse(have)
	return !versioned || got[0] == want[0] && slices.Compare(got[:], want[:]) >= 0
}

// parse returns the three numbers, then 0 for a pre-release and 1 for a release.
func parse(s string) (v [4]int, ok bool) {
	s, _, _ = strings.Cut(strings.TrimPrefix(s, "v"), "+")
	s, _, pre := strings.Cut(s, "-")
	if !pre {
		v[3] = 1
	}
	for i, part := range strings.Split(s, ".") {
		n, err := strconv.ParseUint(part, 10, 31)
		if err != nil || i > 2 {
			return v, false
		}
		v[i] = int(n)
	}
	return v, true
}
