package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/kin/kin/internal/plaintext"
	"github.com/kin/kin/visit/jsonvisit"
)

// printJSON prints x as package visit converts it: indented on a terminal, and
// otherwise on one line.
func printJSON[T any](w io.Writer, x T) error {
	data, err := jsonvisit.Marshal(x)
	if err != nil {
		return err
	}
	return printRawJSON(w, data)
}

func printRawJSON(w io.Writer, data []byte) error {
	if isTerminal(w) {
		if indented, err := jsonvisit.Indent(data); err == nil { // unless it is too deep
			data = indented
		}
	}
	return writeJSON(w, data)
}

// printJSONLine prints x on one line, as an item of a stream.
func printJSONLine[T any](w io.Writer, x T) error {
	data, err := jsonvisit.Marshal(x)
	if err != nil {
		return err
	}
	return writeJSON(w, data)
}

func writeJSON(w io.Writer, data []byte) error {
	_, err := fmt.Fprintln(w, escapeJSON(strings.TrimSuffix(string(data), "\n")))
	return err
}

// escapeJSON escapes the control characters that JSON lets a string hold.
func escapeJSON(s string) string {
	raw := func(r rune) bool { return r > ' ' && plaintext.IsControl(r) }
	if !strings.ContainsFunc(s, raw) {
		return s
	}
	var b strings.Builder
	for _, r := range s {
		if raw(r) {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}
