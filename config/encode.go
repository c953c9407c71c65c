package config

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"iter"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v4"

	"github.com/kin/kin/visit"
	"github.com/kin/kin/visit/jsonvisit"
)

func marshalJSON(n *visit.Node) ([]byte, error) {
	data, err := jsonvisit.Append(nil, n)
	if err == nil {
		data, err = jsonvisit.Indent(data)
	}
	return append(data, '\n'), err
}

// writeJSON writes a document: the members of head, and then its objects as they come.
func writeJSON(w io.Writer, head []visit.Member, objects iter.Seq[visit.Member]) error {
	enc := jsontext.NewEncoder(w, jsontext.WithIndent("  "))
	var buf []byte
	var err error
	tokens := func(tokens ...jsontext.Token) {
		for _, t := range tokens {
			err = cmp.Or(err, enc.WriteToken(t))
		}
	}
	write := func(m visit.Member) bool {
		tokens(jsontext.String(m.Name))
		if err == nil {
			buf, err = jsonvisit.Append(buf[:0], &m.Value)
		}
		if err == nil {
			err = enc.WriteValue(buf)
		}
		return err == nil
	}
	tokens(jsontext.BeginObject)
	for _, m := range head {
		write(m)
	}
	tokens(jsontext.String("objects"), jsontext.BeginObject)
	objects(write)
	tokens(jsontext.EndObject, jsontext.EndObject)
	return err
}

// writeYAML is writeJSON for YAML.
func writeYAML(w io.Writer, head []visit.Member, objects iter.Seq[visit.Member]) error {
	y := yamlWriter{out: bufio.NewWriter(w), words: map[string]string{}}
	for i := range head {
		y.member(&head[i], 0)
	}
	y.out.WriteString("objects:")
	separator := "\n  "
	for m := range objects {
		y.out.WriteString(separator)
		y.member(&m, 1)
		if y.err != nil {
			break
		}
		separator = "  "
	}
	if separator != "  " {
		y.out.WriteString(" {}\n")
	}
	return cmp.Or(y.err, y.out.Flush())
}

// A yamlWriter lays out block collections, and leaves what stands on one line
// to the library, which would keep a kilobyte for each value of a whole tree.
type yamlWriter struct {
	out   *bufio.Writer
	words map[string]string // the spellings of short strings
	err   error
}

// maxSimpleKey is under the 1,024 characters that YAML allows a key without "?".
const maxSimpleKey = 1000

// member writes m on a line that is indented already.
func (y *yamlWriter) member(m *visit.Member, depth int) {
	key := y.inline(new(text(m.Name)))
	if len(key) > maxSimpleKey {
		key = "? " + key + "\n" + strings.Repeat("  ", depth)
	}
	y.out.WriteString(key)
	if isBlock(&m.Value) {
		y.out.WriteString(":\n")
		y.indent(depth + 1)
	} else {
		y.out.WriteString(": ")
	}
	y.value(&m.Value, depth+1)
}

func (y *yamlWriter) value(n *visit.Node, depth int) {
	if !isBlock(n) {
		y.out.WriteString(y.inline(n))
		y.err = cmp.Or(y.err, y.out.WriteByte('\n'))
		return
	}
	for i := range len(n.Items) + len(n.Members) {
		if i > 0 {
			y.indent(depth)
		}
		if n.Kind == visit.NodeMap {
			y.member(&n.Members[i], depth)
		} else {
			y.out.WriteString("- ")
			y.value(&n.Items[i], depth+1)
		}
	}
}

func (y *yamlWriter) indent(depth int) {
	for range depth {
		y.out.WriteString("  ")
	}
}

func isBlock(n *visit.Node) bool { return len(n.Items)+len(n.Members) > 0 && referenceIn(n) == nil }

// inline spells a scalar, a reference or an empty collection.
func (y *yamlWriter) inline(n *visit.Node) string {
	const longestWord = len("false") // that YAML reads as something else
	isShort := n.Kind == visit.NodeString && len(n.Text) <= longestWord
	switch {
	case n.Kind == visit.NodeNumber, n.Kind == visit.NodeString && !isShort && isName(n.Text):
		return n.Text
	case isShort && y.words[n.Text] != "":
		return y.words[n.Text]
	}
	item := &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{yamlNode(n)}}
	data, err := yaml.Dump(item, yaml.WithLineWidth(-1))
	y.err = cmp.Or(y.err, err)
	spelling := string(bytes.TrimSuffix(bytes.TrimPrefix(data, []byte("- ")), []byte("\n")))
	if isShort && len(y.words) < 1000 {
		y.words[n.Text] = spelling
	}
	return spelling
}

// isName reports whether s is like a name or a path, which needs no quotes.
func isName(s string) bool {
	for i, c := range []byte(s) {
		starts := 'a' <= c|0x20 && c|0x20 <= 'z' || c == '/'
		if !starts && (i == 0 || !strings.ContainsRune("0123456789-_.", rune(c))) {
			return false
		}
	}
	return true
}

// yamlNode converts n for the library to write on one line.
func yamlNode(n *visit.Node) *yaml.Node {
	y := &yaml.Node{Kind: yaml.ScalarNode, Value: n.Text}
	switch n.Kind {
	case visit.NodeNull:
		y.Value = "null"
	case visit.NodeBool:
		y.Value = strconv.FormatBool(n.Bool)
	case visit.NodeText:
		if printable(n.Text) != n.Text {
			y.Style = yaml.DoubleQuotedStyle
		}
	case visit.NodeString:
		// The library quotes what it would itself read as something else.
		y.Tag = "!!str"
		if plain := (visit.Node{Kind: visit.NodeText, Text: n.Text}); plain.Typed().Kind != visit.NodeString || n.Text == "<<" || printable(n.Text) != n.Text {
			y.Style = yaml.DoubleQuotedStyle
		}
	case visit.NodeList:
		y.Kind, y.Style = yaml.SequenceNode, yaml.FlowStyle
		for i := range n.Items {
			y.Content = append(y.Content, yamlNode(&n.Items[i]))
		}
	case visit.NodeMap:
		y.Kind, y.Style = yaml.MappingNode, yaml.FlowStyle
		for _, m := range n.Members {
			y.Content = append(y.Content, yamlNode(new(text(m.Name))), yamlNode(&m.Value))
		}
	}
	return y
}
