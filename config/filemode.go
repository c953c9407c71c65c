package config

// Package visit refuses a file mode such as 400, which could be octal or decimal.
// But the first release dumped 0620 as 400, and its dumps must open. So a document
// reads such a number as decimal, with a hint. A dump now writes modes in octal.

import (
	"fmt"
	"io/fs"
	"reflect"
	"strconv"

	"github.com/kin/kin/visit"
)

func isFileMode(t *visit.Type) bool { return t != nil && t.Go() == reflect.TypeFor[fs.FileMode]() }

// octalMode respells n if it is a mode in decimal, and reports whether it was.
func octalMode(n visit.Node) (visit.Node, bool) {
	mode, err := strconv.ParseUint(n.Text, 10, 32)
	if err != nil || n.Typed().Kind != visit.NodeNumber {
		return n, false
	}
	n.Kind, n.Dialect, n.Text = visit.NodeString, visit.Person, fmt.Sprintf("0%03o", mode)
	return n, true
}

// settleMode respells n if it is ambiguous, and reports whether it was.
func (e *expander) settleMode(n *visit.Node, p part) bool {
	octal, ok := octalMode(*n)
	if !ok || visit.Value(visit.NewReader(n), new(fs.FileMode)) == nil {
		return false
	}
	if !p.secret {
		hint := fmt.Errorf("the file mode %s has no leading zero, so it is read as decimal, which gives %s; write 0%[1]s if you mean that, or else %[2]s", n.Text, octal.Text)
		e.hints = append(e.hints, &visit.Error{Line: n.Line, Column: n.Column, Err: hint})
	}
	*n = octal
	return true
}
