package config

import (
	"bytes"
	"errors"
	"strconv"

	"github.com/kin/kin/visit"
	"github.com/kin/kin/visit/jsonvisit"
)

func (r *reader) json(text []byte) visit.Node {
	text = blankComments(text)
	if len(bytes.TrimSpace(text)) == 0 {
		return visit.Node{}
	}
	root, err := jsonvisit.ParseFile(text)
	if err != nil {
		e := visit.Errors(err)[0]
		if errors.Is(err, visit.ErrDepth) {
			e.Err = errDepth
		}
		r.stop(position{e.Line, e.Column}, e.Err)
	}
	r.screen(&root)
	return root
}

// screen checks the depth of n and drops its duplicate keys.
func (r *reader) screen(n *visit.Node) {
	if len(r.keys) > MaxDepth {
		r.stop(at(n), errDepth)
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
		within(n.Members[i].Name, &n.Members[i].Value)
		r.member(&set, n.Members[i])
	}
	n.Members = set.list
}

// blankComments returns a copy of text with spaces in place of #, // and /* */
// comments, so that positions stay the same.
func blankComments(text []byte) []byte {
	text = bytes.Clone(text)
	for i := 0; i < len(text); i++ {
		length := 0
		switch rest := text[i:]; rest[0] {
		case '"':
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case '#', '/':
			if rest[0] == '#' || bytes.HasPrefix(rest, []byte("//")) {
				line, _, _ := bytes.Cut(rest, []byte("\n"))
				length = len(line)
			} else if bytes.HasPrefix(rest, []byte("/*")) {
				end := bytes.Index(rest[2:], []byte("*/"))
				if end < 0 {
					return text // for the parser to refuse
				}
				length = end + len("/**/")
			}
		}
		for j, c := range text[min(i, len(text)):][:length] {
			if c != '\n' {
				text[i+j] = ' '
			}
		}
	}
	return text
}
