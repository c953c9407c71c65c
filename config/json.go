package config

import (
	"bytes"
	"errors"
	"strconv"

	"github.com/kin/kin/visit"
	"github.com/kin/kin/visit/jsonvisit"
)

func (r *reader) json(text []byte) visit.Node {
	strict, _ := strictJSON(text)
	if len(bytes.TrimSpace(strict)) == 0 {
		return visit.Node{}
	}
	return r.takeJSON(jsonvisit.ParseFile(strict))
}

// jsonOrYAML reads a file whose name does not say that it is JSON. JSON is
// nearly YAML, but not in its comments and escapes, so it is told apart.
func (r *reader) jsonOrYAML(text []byte) visit.Node {
	if start := bytes.TrimSpace(text); len(start) == 0 || !bytes.ContainsAny(start[:1], "{/#") {
		return r.yaml(text)
	}
	strict, commented := strictJSON(text)
	inside, isObject := bytes.CutPrefix(bytes.TrimSpace(strict), []byte("{"))
	inside = bytes.TrimSpace(inside)
	if !isObject || len(inside) > 0 && inside[0] != '"' && inside[0] != '}' {
		return r.yaml(text)
	}
	root, err := jsonvisit.ParseFile(strict)
	if err != nil && !commented && !errors.Is(err, visit.ErrTooMany) {
		return r.yaml(text) // such as {"kin": 1, objects: {}}
	}
	return r.takeJSON(root, err)
}

func (r *reader) takeJSON(root visit.Node, err error) visit.Node {
	if err != nil {
		e := visit.Errors(err)[0]
		switch {
		case errors.Is(err, visit.ErrDepth):
			e.Err = errDepth
		case errors.Is(err, visit.ErrTooMany):
			e.Err = errValues
		}
		r.stop(r.place(e.Line, e.Column), e.Err)
	}
	r.screen(&root)
	return root
}

// screen places and counts the values of n, checks their depth, and drops
// duplicate keys.
func (r *reader) screen(n *visit.Node) {
	pos := r.place(n.Line, n.Column)
	n.Line = pos.line
	r.charge(pos, cost{values: 1, mappings: min(len(n.Members), 1)})
	if len(r.keys) > MaxDepth {
		r.stop(pos, errDepth)
	}
	if r.stopped {
		return
	}
	within := func(key string, part *visit.Node) {
		r.keys = append(r.keys, key)
		r.screen(part)
		r.keys = r.keys[:len(r.keys)-1]
	}
	for i := range n.Items {
		within(strconv.Itoa(i), &n.Items[i])
	}
	set := memberSet{list: n.Members[:0]}
	for i := range n.Members {
		m := &n.Members[i]
		m.Line = r.place(m.Line, m.Column).line
		within(m.Name, &m.Value)
		r.member(&set, *m)
	}
	n.Members = set.list
}

// strictJSON returns a copy of text with spaces in place of comments and
// trailing commas, so that positions stay the same. It reports whether there
// was a comment that YAML would take for text.
func strictJSON(text []byte) (_ []byte, commented bool) {
	text = bytes.Clone(text)
	comma := -1       // the last token, if that is a comma after a value
	last := byte(',') // the end of the last token
	for i := 0; i < len(text); i++ {
		if length := commentLength(text[i:]); length > 0 {
			// The slashes of an unquoted URL or path follow no space.
			commented = commented || text[i] == '/' && (i == 0 || bytes.ContainsAny(text[i-1:i], " \t\r\n,{[\""))
			for j, c := range text[i:][:length] {
				if c != '\n' {
					text[i+j] = ' '
				}
			}
			i += length - 1
			continue
		}
		c := text[i]
		switch c {
		case ' ', '\t', '\r', '\n':
			continue
		case '"':
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case '}', ']':
			if comma >= 0 {
				text[comma] = ' '
			}
		case '/':
			if bytes.HasPrefix(text[i:], []byte("/*")) {
				return text, commented // it has no end, which the parser will refuse
			}
		}
		comma = -1
		if c == ',' && last != ',' && last != '[' && last != '{' {
			comma = i
		}
		last = c
	}
	return text, commented
}

// commentLength returns the length of the #, // or /* */ comment that text
// starts with, or 0.
func commentLength(text []byte) int {
	switch {
	case text[0] != '#' && text[0] != '/':
	case text[0] == '#', bytes.HasPrefix(text, []byte("//")):
		if end := bytes.IndexAny(text, "\r\n"); end >= 0 {
			return end
		}
		return len(text)
	case bytes.HasPrefix(text, []byte("/*")):
		if end := bytes.Index(text[2:], []byte("*/")); end >= 0 {
			return end + len("/**/")
		}
	}
	return 0
}
