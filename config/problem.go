package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/kin/kin/internal/plaintext"
	"github.com/kin/kin/visit"
)

// maxProblems bounds a report, and the time spent on near matches for it.
const maxProblems = 1000

// A Problem is one thing wrong with a document.
type Problem struct {
	File         string
	Line, Column int    // from 1; 0 if unknown
	Path         string // of the object or section, if any
	Key          string // the property, and the part of its value, if any
	Err          error
}

// Error returns "file:line:column: path: key: cause" on one line.
func (p *Problem) Error() string {
	where := p.File
	if p.Line > 0 {
		where += fmt.Sprintf(":%d:%d", p.Line, p.Column)
	}
	parts := slices.DeleteFunc([]string{where, p.Path, p.Key, strings.ReplaceAll(p.Err.Error(), "\n", "; ")}, func(s string) bool { return s == "" })
	return printable(strings.Join(parts, ": "))
}

func (p *Problem) Unwrap() error { return p.Err }

// Problems is the error for a refused document: everything that is wrong with
// it, in order of position.
type Problems []*Problem

// Error returns a line for each problem.
func (ps Problems) Error() string { return errors.Join(ps.Unwrap()...).Error() }

func (ps Problems) Unwrap() []error {
	errs := make([]error, len(ps))
	for i, p := range ps {
		errs[i] = p
	}
	return errs
}

// A position is a place in a document. Its line also tells the file; see fileSet.
type position struct{ line, column int }

func at(n *visit.Node) position      { return position{n.Line, n.Column} }
func atKey(m *visit.Member) position { return position{m.Line, m.Column} }

// A report collects the problems of one document.
type report struct {
	files    fileSet
	problems Problems
}

func (r *report) full() bool { return len(r.problems) >= maxProblems }

func (r *report) add(pos position, path, key string, err error) {
	if !r.full() {
		r.problems = append(r.problems, r.files.problem(pos, path, key, err))
	}
}

func (r *report) addf(pos position, path, key, format string, args ...any) {
	if !r.full() {
		r.add(pos, path, key, fmt.Errorf(format, args...))
	}
}

func (r *report) err() error {
	if len(r.problems) == 0 {
		return nil
	}
	return r.sorted()
}

// sorted returns the problems in order of file and position.
func (r *report) sorted() Problems {
	rank := map[string]int{}
	for i, f := range r.files {
		rank[f.Name] = i
	}
	ps := slices.Clone(r.problems)
	slices.SortStableFunc(ps, func(a, b *Problem) int {
		return cmp.Or(cmp.Compare(rank[a.File], rank[b.File]), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
	if r.full() {
		ps = append(ps, r.files.problem(position{}, "", "", fmt.Errorf("stopped after %d problems", maxProblems)))
	}
	return ps
}

// printable escapes what a terminal would act on rather than show.
func printable(s string) string {
	return plaintext.EscapeFunc(s, func(r rune) bool { return !unicode.IsGraphic(r) })
}

// brief shortens text from a document for a message.
func brief(s string) string {
	const limit = 120
	if len(s) > limit {
		return strings.ToValidUTF8(s[:limit], "") + "..."
	}
	return s
}

func abridge(names []string, separator string) string {
	const most = 12
	if len(names) > most {
		return fmt.Sprintf("%s%s... %d more", strings.Join(names[:most], separator), separator, len(names)-most)
	}
	return strings.Join(names, separator)
}

// A kindError is one of package kin's kinds of error in other words.
type kindError struct {
	kind error
	text string
}

func (e kindError) Error() string { return e.text }
func (e kindError) Unwrap() error { return e.kind }

func kindf(kind error, format string, args ...any) error {
	return kindError{kind, fmt.Sprintf(format, args...)}
}
