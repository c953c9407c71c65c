// Package plaintext keeps users' text from steering a terminal.
package plaintext

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// IsControl reports whether r could steer a terminal or reorder a line.
func IsControl(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Escape returns s with its control characters spelt as in a Go string.
func Escape(s string) string { return EscapeFunc(s, IsControl) }

// EscapeFunc is Escape for the characters that satisfy f.
func EscapeFunc(s string, f func(rune) bool) string {
	if !strings.ContainsFunc(s, f) && utf8.ValidString(s) {
		return s
	}
	var b strings.Builder
	for _, r := range s {
		if f(r) {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// EscapeLines is Escape for text whose line breaks and tabs are meant.
func EscapeLines(s string) string {
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		text := strings.TrimLeft(line, "\t")
		lines[i] = line[:len(line)-len(text)] + Escape(text)
	}
	return strings.Join(lines, "\n")
}
