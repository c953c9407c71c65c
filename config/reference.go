package config

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kin/kin/visit"
	"github.com/kin/kin/visit/jsonvisit"
)

// The keys that make a mapping stand for a value from elsewhere.
const (
	keyEnv    = "$env"
	keyFile   = "$file"
	keyKeep   = "$keep"
	keyExpand = "$expand" // only as the one key of its mapping, and with text

	keyDefault = "default" // beside $env or $file
)

// referenceIn returns the member that makes n a reference, or nil.
func referenceIn(n *visit.Node) *visit.Member {
	for i := range n.Members {
		switch m := &n.Members[i]; m.Name {
		case keyEnv, keyFile, keyKeep:
			return m
		case keyExpand:
			if len(n.Members) == 1 && isText(&m.Value) {
				return m
			}
		}
	}
	return nil
}

// isReference reports whether n is a reference where it stands. Where a map
// may stand, a $expand with nothing to fill in is that map's own key, as it is
// in the query of an OData URL.
func (p part) isReference(n *visit.Node) bool {
	if k := p.kind(); k == visit.KindMap || k == visit.KindAny {
		return slices.ContainsFunc(n.Members, func(m visit.Member) bool {
			return !strings.HasPrefix(m.Name, "$$") && looksLikeReferenceKey(n, &m)
		})
	}
	return referenceIn(n) != nil
}

// looksLikeReferenceKey reports whether m would make the map n a reference if
// its name had one dollar sign. A map that really has such a key is written
// with one more.
func looksLikeReferenceKey(n *visit.Node, m *visit.Member) bool {
	if !strings.HasPrefix(m.Name, "$") {
		return false
	}
	switch "$" + strings.TrimLeft(m.Name, "$") {
	case keyEnv, keyFile, keyKeep:
		return true
	case keyExpand:
		return len(n.Members) == 1 && strings.Contains(m.Value.Text, "${")
	}
	return false
}

func isText(n *visit.Node) bool { return n.Kind == visit.NodeString || n.Kind == visit.NodeText }

// isBlank reports whether the content of a reference amounts to nothing.
func isBlank(content []byte) bool {
	return len(bytes.TrimSpace(content)) == 0 || len(bytes.TrimSpace(bytes.TrimPrefix(content, []byte("\ufeff")))) == 0
}

// fallback returns the default of the reference n if that applies: its variable
// or file is missing or blank. A file that is there and cannot be read is neither.
func (s *Source) fallback(n *visit.Node) *visit.Node {
	ref, fallback := referenceIn(n), n.Get(keyDefault)
	if fallback == nil || len(n.Members) != 2 || !isText(&ref.Value) {
		return nil
	}
	name := ref.Value.Text
	if ref.Name == keyEnv && isBlank(s.Env[name]) ||
		ref.Name == keyFile && isBlank(s.Files[name]) && cmp.Or(s.Unreadable[name], notFound) == notFound {
		return fallback
	}
	return nil
}

// settle returns n, or the default that stands in for it.
func (s *Source) settle(n *visit.Node) *visit.Node {
	for referenceIn(n) != nil && s.fallback(n) != nil {
		n = s.fallback(n)
	}
	return n
}

// content returns the bytes that a reference stands for.
func (d *Document) content(ref *visit.Member, p part) ([]byte, error) {
	name := ref.Value.Text
	if ref.Name == keyExpand {
		return d.source.expandTemplate(name, p.needed())
	}
	content, found := d.source.Env[name]
	if ref.Name == keyFile {
		content, found = d.source.Files[name]
	}
	switch {
	case !found && ref.Name == keyFile:
		return nil, fmt.Errorf("cannot read %s: %s", d.describe(ref), brief(cmp.Or(d.source.Unreadable[name], "the caller did not send it")))
	case !found:
		return nil, fmt.Errorf("%s is not set", d.describe(ref))
	case p.needed() && isBlank(content):
		return nil, fmt.Errorf(`%s is empty; add default: "" to the reference if it may be`, d.describe(ref))
	}
	return content, nil
}

// describe names what a reference reads, for a message.
func (d *Document) describe(ref *visit.Member) string {
	switch ref.Name {
	case keyEnv:
		return "environment variable " + brief(ref.Value.Text)
	case keyFile:
		return brief(strings.TrimPrefix(ref.Value.Text, locate(d.files.dir(atKey(ref)), "")))
	}
	return "the text of $expand"
}

// follow returns the value that the reference n stands for, as p takes it.
// The caller has dealt with its default.
func (d *Document) follow(n *visit.Node, p part) (visit.Node, error) {
	ref := referenceIn(n)
	value := visit.Node{Kind: visit.NodeText, Dialect: visit.Person, Line: n.Line, Column: n.Column}
	switch {
	case ref.Name == keyKeep:
		return value, errors.New("$keep stands only for a secret")
	case len(n.Members) > 2, len(n.Members) == 2 && n.Get(keyDefault) == nil:
		return value, fmt.Errorf("%s must be the only key of its mapping, apart from default", ref.Name)
	case !isText(&ref.Value):
		return value, fmt.Errorf("%s takes a name", ref.Name)
	}
	content, err := d.content(ref, p)
	if err != nil {
		return value, err
	}
	if ref.Name == keyFile {
		if p.kind() == visit.KindBytes {
			value.Text = base64.StdEncoding.EncodeToString(content)
			return value, nil
		}
		content, err = toUTF8(content)
		content = trimLine(content)
	}
	if err != nil || !utf8.Valid(content) {
		return value, fmt.Errorf("%s is not UTF-8 text", d.describe(ref))
	}
	if opensJSON(content) && (p.compound() || p.kind() == visit.KindAny) {
		parsed, err := jsonvisit.ParseFile(content)
		if err == nil {
			each(&parsed, func(inner *visit.Node) bool { moveTo(inner, at(n)); return true })
			return parsed, nil
		}
		if p.compound() && !isBracketedItem(content) {
			e := visit.Errors(err)[0] // whose own words may quote part of a secret
			return value, fmt.Errorf("%s starts like JSON, but is invalid at line %d, column %d", d.describe(ref), e.Line, e.Column)
		}
	}
	value.Text = string(content)
	return value, nil
}

// moveTo gives n and its keys a position.
func moveTo(n *visit.Node, pos position) {
	n.Line, n.Column = pos.line, pos.column
	for i := range n.Members {
		n.Members[i].Line, n.Members[i].Column = pos.line, pos.column
	}
}

func opensJSON(text []byte) bool {
	text = bytes.TrimSpace(text)
	return len(text) > 0 && (text[0] == '[' || text[0] == '{')
}

// isBracketedItem reports whether text is a list typed as "[::1]:80, [::2]:80".
func isBracketedItem(text []byte) bool {
	_, rest, _ := bytes.Cut(bytes.TrimSpace(text), []byte("]"))
	return len(rest) > 0 && !bytes.ContainsAny(text, `"{`)
}

// trimLine drops the line ending that editors and echo put after a password
// or a number. Text of several lines stays as it is.
func trimLine(text []byte) []byte {
	if line := bytes.TrimRight(text, "\r\n"); !bytes.Contains(line, []byte("\n")) {
		return line
	}
	return text
}
