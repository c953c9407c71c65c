package logs

import (
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kin/kin/internal/plaintext"
)

// A Record is one entry of a log. Its strings are valid UTF-8.
type Record struct {
	Number  uint64     `kin:"number" doc:"counts the records of a log, from 1"`
	Time    time.Time  `kin:"time"`
	Level   slog.Level `kin:"level"`
	Path    string     `kin:"path,optional" doc:"of the object that logged it; empty for the host itself"`
	Message string     `kin:"message"`
	Attrs   []Attr     `kin:"attrs,optional"`
}

// An Attr is an attribute as text. Its key begins with its groups: "request.id".
type Attr struct {
	Key   string `kin:"key"`
	Value string `kin:"value"`
}

// What a Record and an Attr take beside their text, in bytes.
const recordSize, attrSize = 128, 48

// cutMark ends a string that was too long.
const cutMark = "…"

// bounded returns r within [MaxRecord], and sharing no memory with the strings
// that were logged, which may be small parts of large ones.
func (r Record) bounded() Record {
	room := MaxRecord
	var all strings.Builder // one allocation for all the copies
	all.Grow(min(r.size()-recordSize-len(r.Attrs)*attrSize, MaxRecord))
	take := func(s string) string {
		// No string takes all the room, so that a long one leaves some for the rest.
		if most := max(room*3/4, 64); len(s) > most {
			s = strings.ToValidUTF8(s[:most], "?") + cutMark
		} else {
			s = strings.ToValidUTF8(s, "?")
		}
		room -= len(s)
		all.WriteString(s)
		return all.String()[all.Len()-len(s):]
	}
	r.Path, r.Message = take(r.Path), take(r.Message)
	for i, a := range r.Attrs {
		if room -= attrSize; room < 256 {
			r.Attrs = append(r.Attrs[:i:i], Attr{cutMark, strconv.Itoa(len(r.Attrs)-i) + " more"})
			break
		}
		r.Attrs[i] = Attr{take(a.Key), take(a.Value)}
	}
	return r
}

func (r Record) size() int {
	size := recordSize + len(r.Path) + len(r.Message)
	for _, a := range r.Attrs {
		size += attrSize + len(a.Key) + len(a.Value)
	}
	return size
}

// String returns the record as a text log has it, without the last line break:
//
//	2026-03-01T09:30:00.000Z WARN degraded path=/objects/api err="connection refused"
//
// A value of several lines, such as a stack, follows the first line. Only the first
// line starts in column one, and control characters are escaped, so no text can
// pass for another record or steer a terminal.
func (r Record) String() string { return string(r.appendText(nil)) }

func (r Record) appendText(b []byte) []byte {
	if !r.Time.IsZero() {
		b = append(appendTime(b, r.Time), ' ')
	}
	first, rest, _ := strings.Cut(r.Message, "\n")
	b = append(append(append(b, r.Level.String()...), ' '), plaintext.Escape(first)...)
	if r.Path != "" {
		b = appendWord(append(b, " path="...), r.Path)
	}
	for _, a := range r.Attrs {
		if !strings.Contains(a.Value, "\n") {
			b = appendWord(append(appendWord(append(b, ' '), a.Key), '='), a.Value)
		}
	}
	b = appendBlock(b, "\n  ", rest)
	for _, a := range r.Attrs {
		if strings.Contains(a.Value, "\n") {
			b = append(appendWord(append(b, "\n  "...), a.Key), ':')
			b = appendBlock(b, "\n    ", a.Value)
		}
	}
	return b
}

// appendTime appends t in RFC 3339, with milliseconds. Package time is several
// times faster at its own layouts, so the fraction is put in afterwards.
func appendTime(b []byte, t time.Time) []byte {
	b = t.AppendFormat(b, time.RFC3339)
	zone := len(b) - len("Z")
	if b[zone] != 'Z' {
		zone = len(b) - len("+07:00")
	}
	ms := t.Nanosecond() / 1e6
	return slices.Insert(b, zone, '.', '0'+byte(ms/100), '0'+byte(ms/10%10), '0'+byte(ms%10))
}

// appendWord appends s, in quotes unless it is plainly one word.
func appendWord(b []byte, s string) []byte {
	special := func(r rune) bool { return r <= ' ' || r == '=' || r == '"' || r > '~' && !strconv.IsPrint(r) }
	if s == "" || strings.ContainsFunc(s, special) {
		return strconv.AppendQuote(b, s)
	}
	return append(b, s...)
}

func appendBlock(b []byte, lineBreak, text string) []byte {
	for line := range strings.Lines(text) {
		b = append(append(b, lineBreak...), plaintext.EscapeLines(strings.TrimSuffix(line, "\n"))...)
	}
	return b
}
