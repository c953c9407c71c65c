package config

// Package visit refuses a file mode such as 400, which could be octal or decimal.
// But the first release dumped 0620 as 400, and its dumps must open. They bear no
// mark, so a file that is laid out just as they are has such a number read as
// decimal, with a hint. A dump now writes modes in octal.

import (
	"bytes"
	"fmt"
	"io/fs"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/kin/kin/visit"
	"github.com/kin/kin/visit/jsonvisit"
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

// settleMode respells n if it is ambiguous and may be from a dump, and reports whether it was.
func (e *expander) settleMode(n *visit.Node, p part) bool {
	octal, ok := octalMode(*n)
	if !ok || visit.Value(visit.NewReader(n), new(fs.FileMode)) == nil {
		return false
	}
	if f := e.doc.files.at(at(n)); f == nil || !f.mayBeDump() {
		return false
	}
	if !p.secret {
		hint := fmt.Errorf("the file mode %s has no leading zero, and this file looks like a dump, so it is read as decimal, which gives %s; write 0%[1]s if you mean that, or else %[2]s", n.Text, octal.Text)
		e.hints = append(e.hints, &visit.Error{Line: n.Line, Column: n.Column, Err: hint})
	}
	*n = octal
	return true
}

// laidOutAsDump reports whether the first release could have dumped a file, apart
// from the encoding, the line ends and the last blank lines that it was saved with.
func laidOutAsDump(file []byte) bool {
	file, _ = toUTF8(file) // it has been parsed
	file = bytes.TrimSpace(bytes.ReplaceAll(file, []byte("\r\n"), []byte("\n")))
	if bytes.HasPrefix(file, []byte("{\n  \"kin\": 1,")) {
		indented, _ := jsonvisit.Indent(file)
		return bytes.Equal(file, bytes.TrimSpace(indented))
	}
	if !bytes.HasPrefix(file, []byte("kin: 1\n")) {
		return false
	}
	column, opens := 0, false // of the last line's key or value, and whether a collection follows it
	for line := range strings.SplitSeq(string(file), "\n") {
		indent := indentOf([]byte(line))
		rest := line[len(yamlLead.FindString(line)):]
		switch {
		case rest == "", rest[0] == '#':
			return false
		case opens && indent != column+2:
			return false
		case !strings.ContainsAny(rest, `"'$`) && yamlByHand.MatchString(rest): // those may hide anything
			return false
		}
		column, opens = len(line)-len(rest), strings.HasSuffix(rest, ":")
	}
	return true
}

var (
	yamlLead = regexp.MustCompile(`^ *([-?:] )*`)

	// yamlByHand matches a comment, an anchor, an alias, or brackets that are not empty.
	yamlByHand = regexp.MustCompile(` #|(^|: )([&*]|\[[^]]|\{[^}])`)
)
