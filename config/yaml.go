package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/kin/kin/visit"
)

// A yamlReader turns the library's nodes into visit's. Loading into a
// yaml.Node checks neither duplicates nor aliases, so that is done here.
type yamlReader struct {
	*reader
	anchors map[*yaml.Node]*converted // nil while the anchored value is being read
}

// A converted value is shared by its aliases, which are charged as copies.
type converted struct {
	node           visit.Node
	weight, height int
}

func (r *reader) yaml(text []byte) visit.Node {
	if estimateValues(text) > MaxValues {
		r.stop(position{}, errValues)
		return visit.Node{}
	}
	loader, err := yaml.NewLoader(bytes.NewReader(text))
	var root visit.Node
	for err == nil && !r.stopped {
		var doc yaml.Node
		if err = loader.Load(&doc); err != nil {
			break
		}
		top := &doc
		if doc.Kind == yaml.DocumentNode {
			top = doc.Content[0]
		}
		switch {
		case top.Tag == "!!null" && top.Value == "": // only a separator or comments
		case root.Line != 0:
			r.addf(r.place(doc.Line, doc.Column), "", "", "a second YAML document starts here; a file holds one")
			return root
		default:
			root = (&yamlReader{r, map[*yaml.Node]*converted{}}).value(top).node
		}
	}
	if err != nil && err != io.EOF {
		pos, err := yamlError(err, text)
		r.stop(r.place(pos.line, pos.column), err)
	}
	return root
}

// estimateValues counts the marks that introduce values, even in strings, as
// the library builds its whole tree before it returns anything to count.
func estimateValues(text []byte) int {
	if len(text) <= MaxValues {
		return 0
	}
	var marks [256]int
	for i, c := range text {
		if c != '-' && c != '?' || i+1 == len(text) || text[i+1] <= ' ' {
			marks[c]++
		}
	}
	return max(marks[','], marks[':'], marks['{']) + marks['['] + marks['-'] + marks['?']
}

func yamlError(err error, text []byte) (position, error) {
	e, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return position{}, err
	}
	msg := e.Message
	switch line := lineAt(text, e.Mark.Line); {
	case strings.HasPrefix(msg, "unknown anchor"):
		// The library quotes the name, which may be a password that starts with a star.
		msg = "this alias has no anchor; text that starts with * needs quotes"
	case strings.Contains(msg, "exceeded max depth"):
		msg = errDepth.Error()
	case e.Stage == yaml.ScannerStage && bytes.HasPrefix(bytes.TrimLeft(line, " "), []byte("\t")):
		msg = "this line is indented with a tab; YAML takes only spaces"
	case bytes.ContainsRune(line, noBreakSpace), bytes.ContainsRune(lineAt(text, e.Mark.Line-1), noBreakSpace):
		msg += " (this line or the one before has a no-break space, U+00A0, which YAML takes for text)"
	case e.ContextMsg != "" && e.ContextMark.Line > 0:
		msg += fmt.Sprintf(" (%s that starts on line %d)", e.ContextMsg, e.ContextMark.Line)
	}
	return position{e.Mark.Line, e.Mark.Column}, errors.New(msg)
}

const noBreakSpace = '\u00a0'

func lineAt(text []byte, number int) []byte {
	for line := range bytes.Lines(text) {
		if number--; number == 0 {
			return line
		}
	}
	return nil
}

func (r *yamlReader) value(y *yaml.Node) (c converted) {
	pos := r.place(y.Line, y.Column)
	if len(r.keys) > MaxDepth {
		r.stop(pos, errDepth)
	}
	if r.stopped {
		return c
	}
	if y.Kind == yaml.AliasNode {
		return r.alias(y, pos)
	}
	if y.Anchor != "" {
		r.anchors[y] = nil
	}
	c.node = visit.Node{Dialect: visit.Person, Line: pos.line, Column: pos.column}
	c.weight = weigh(len(y.Value))
	if y.Style&yaml.TaggedStyle != 0 && !knownTag(y) {
		r.flaw(pos, errors.New("unknown YAML tag; text that starts with ! needs quotes"))
	}
	switch y.Kind {
	case yaml.ScalarNode:
		c.node.Kind, c.node.Text = scalar(y)
	case yaml.SequenceNode:
		c.node.Kind, c.node.Items = visit.NodeList, make([]visit.Node, len(y.Content))
		for i, item := range y.Content {
			c.node.Items[i] = r.part(&c, strconv.Itoa(i), item)
		}
	case yaml.MappingNode:
		r.mapping(&c, y)
	}
	if y.Anchor != "" {
		r.anchors[y] = new(c)
	}
	return c
}

// part reads a value within whole.
func (r *yamlReader) part(whole *converted, key string, y *yaml.Node) visit.Node {
	r.keys = append(r.keys, key)
	c := r.value(y)
	r.keys = r.keys[:len(r.keys)-1]
	whole.weight += c.weight
	whole.height = max(whole.height, c.height+1)
	return c.node
}

func (r *yamlReader) alias(y *yaml.Node, pos position) converted {
	c := r.anchors[y.Alias]
	if c == nil {
		r.stop(pos, errors.New("this alias refers to a value that contains it"))
		return converted{}
	}
	if r.charge(pos, cost{expanded: c.weight}); len(r.keys)+c.height > MaxDepth {
		r.stop(pos, errDepth)
	}
	here := *c
	here.node.Line, here.node.Column = pos.line, pos.column
	return here
}

func knownTag(y *yaml.Node) bool {
	switch y.Tag {
	case "!!str", "!!int", "!!float", "!!bool", "!!null", "!!binary", "!!timestamp", "!!merge":
		return y.Kind == yaml.ScalarNode
	}
	return y.Tag == "!!seq" && y.Kind == yaml.SequenceNode || y.Tag == "!!map" && y.Kind == yaml.MappingNode
}

// scalar leaves unquoted text for the type of its property to interpret.
func scalar(y *yaml.Node) (visit.NodeKind, string) {
	switch {
	case y.Tag == "!!null":
		return visit.NodeNull, ""
	case y.Tag == "!!str" && y.Style != 0:
		return visit.NodeString, y.Value
	}
	return visit.NodeText, y.Value
}

func (r *yamlReader) mapping(c *converted, y *yaml.Node) {
	set := memberSet{list: make([]visit.Member, 0, len(y.Content)/2)}
	var merges []visit.Node
	merged := false
	for i := 0; i < len(y.Content) && !r.stopped; i += 2 {
		k := y.Content[i]
		key := r.part(c, "", k)
		value := r.part(c, key.Text, y.Content[i+1])
		switch {
		case k.Tag == "!!merge" && merged:
			r.flaw(at(&key), errors.New(`duplicate key "<<"; merge several mappings with <<: [*a, *b]`))
		case k.Tag == "!!merge":
			if merged, merges = true, value.Items; value.Kind != visit.NodeList {
				merges = []visit.Node{value}
			}
		case key.Kind == visit.NodeList || key.Kind == visit.NodeMap:
			r.flaw(at(&key), errors.New("a key must be a name, not a list or mapping"))
		default:
			if key.Kind == visit.NodeNull {
				key.Text = k.Value // a key spelt null is a name like any other
			}
			r.member(&set, visit.Member{Name: key.Text, Value: value, Line: key.Line, Column: key.Column})
		}
	}
	// A mapping's own keys win, then those of the earliest merge.
	for _, source := range merges {
		if source.Kind != visit.NodeMap {
			r.flaw(at(&source), errors.New("<< takes a mapping or a list of mappings"))
		}
		for _, m := range source.Members {
			if set.find(m.Name) == nil {
				set.add(m)
			}
		}
	}
	c.node.Kind, c.node.Members = visit.NodeMap, set.list
}
