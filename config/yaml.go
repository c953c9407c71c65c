package config

import (
	"errors"
	"strconv"

	"go.yaml.in/yaml/v4"

	"github.com/kin/kin/visit"
)

// A yamlReader turns the library's nodes into visit's. Loading into a
// yaml.Node checks neither duplicates nor aliases, so that is done here.
// It is given a file in pieces (see yaml_split.go), so it keeps the lists and
// mappings that it is within on a stack of its own.
type yamlReader struct {
	*reader
	root     visit.Node
	stack    []collection
	anchors  map[string]*converted // of weight 0 while the value is being read
	reserved int                   // entries that room was made for
	ties     int                   // anchors, aliases and merges so far
	ahead    lookahead
	reusable []yamlPiece // of an earlier version of the file, that are still to come

	// Of the current piece.
	shift   int          // from its line numbers to the file's
	unended []*yaml.Node // the collections that go on in the next piece, outermost first
	prefix  []byte       // that opens those again
}

// A converted value is shared by its aliases, which are charged as copies.
type converted struct {
	node           visit.Node
	weight, height int
	mappings       int
}

// A collection is a list or mapping that has not ended yet.
type collection struct {
	converted
	anchor   *converted
	reserved bool // it has room for the entries of later pieces

	// For a mapping.
	members    memberSet
	key        visit.Node
	hasKey     bool // its value comes next
	keyIsMerge bool
	merge      *visit.Node // the value of <<
}

func (r *yamlReader) top() *collection { return &r.stack[len(r.stack)-1] }

// atKey reports whether the next value is the key of a mapping.
func (r *yamlReader) atKey() bool {
	return len(r.stack) > 0 && r.top().node.Kind == visit.NodeMap && !r.top().hasKey
}

// value reads y into the innermost collection.
func (r *yamlReader) value(y *yaml.Node) {
	pos := r.place(y.Line+r.shift, y.Column)
	r.enter(y, pos)
	if r.stopped {
		return
	}
	if y.Kind == yaml.AliasNode || y.Anchor != "" || y.Tag == "!!merge" {
		r.ties++
	}
	if y.Kind == yaml.AliasNode {
		r.leave(new(r.alias(y.Value, pos)))
		return
	}
	var anchor *converted
	if y.Anchor != "" {
		anchor = new(converted)
		r.anchors[y.Anchor] = anchor
		r.charge(pos, cost{values: 2}) // for the memory that it takes
	}
	if y.Style&yaml.TaggedStyle != 0 && !knownTag(y) {
		r.flaw(pos, errors.New("unknown YAML tag; text that starts with ! needs quotes"))
	}
	c := converted{node: visit.Node{Dialect: visit.Person, Line: pos.line, Column: pos.column}, weight: weigh(len(y.Value))}
	switch y.Kind {
	case yaml.SequenceNode:
		c.node.Kind, c.node.Items = visit.NodeList, make([]visit.Node, 0, len(y.Content))
		r.stack = append(r.stack, collection{converted: c, anchor: anchor})
		r.contents(y, len(r.stack)-1, 0)
	case yaml.MappingNode:
		c.node.Kind, c.mappings = visit.NodeMap, min(len(y.Content), 1)
		r.charge(pos, cost{mappings: c.mappings})
		r.stack = append(r.stack, collection{converted: c, anchor: anchor, members: memberSet{list: make([]visit.Member, 0, len(y.Content)/2)}})
		r.contents(y, len(r.stack)-1, 0)
	default:
		c.node.Kind, c.node.Text = scalar(y)
		if anchor != nil {
			*anchor = c
		}
		if r.atKey() {
			c.node.Text = y.Value // a key spelt null is a name like any other
		}
		r.leave(&c)
	}
}

// contents reads what y holds, from the given index, into the collection at
// that depth of the stack, and ends it unless the next piece has more of it.
func (r *yamlReader) contents(y *yaml.Node, depth, from int) {
	for i := from; i < len(y.Content) && !r.stopped; i++ {
		r.value(y.Content[i])
		y.Content[i] = nil // so that the two trees are never both whole
	}
	if r.stopped || depth < len(r.unended) && r.unended[depth] == y {
		return
	}
	c := r.top() // stays valid until the next collection opens
	r.stack = r.stack[:depth]
	if c.node.Kind == visit.NodeMap {
		r.applyMerge(c)
		c.node.Members = c.members.list
	}
	if c.anchor != nil {
		*c.anchor = c.converted
	}
	r.leave(&c.converted)
}

// resume reads y, which stands for the collection at the given depth of the
// stack. Its first entry stands for what earlier pieces had.
func (r *yamlReader) resume(y *yaml.Node, depth int) {
	first := 0
	if y.Kind == yaml.MappingNode {
		first = 1
	}
	if depth+1 < len(r.stack) {
		r.resume(y.Content[first], depth+1)
	}
	r.contents(y, depth, first+1)
}

// enter counts a value, and adds it to the path.
func (r *yamlReader) enter(y *yaml.Node, pos position) {
	if len(r.stack) == 0 {
		return
	}
	name := ""
	switch c := r.top(); {
	case r.atKey():
		c.keyIsMerge = y.Tag == "!!merge"
	case c.hasKey:
		name = c.key.Text
	case len(r.keys) < namedLevels:
		name = strconv.Itoa(len(c.node.Items))
	}
	if !r.atKey() {
		r.charge(pos, cost{values: 1})
	}
	r.keys = append(r.keys, name)
	if len(r.keys) > MaxDepth {
		r.stop(pos, errDepth)
	}
}

// leave gives a whole value to the innermost collection.
func (r *yamlReader) leave(value *converted) {
	if len(r.stack) == 0 {
		r.root = value.node
		return
	}
	r.keys = r.keys[:len(r.keys)-1]
	c := r.top()
	c.weight, c.height, c.mappings = c.weight+value.weight, max(c.height, value.height+1), c.mappings+value.mappings
	switch {
	case c.node.Kind == visit.NodeList:
		c.node.Items = append(c.node.Items, value.node)
		return
	case !c.hasKey:
		c.key = value.node
	case c.keyIsMerge && c.merge != nil:
		r.flaw(at(&c.key), errors.New(`duplicate key "<<"; merge several mappings with <<: [*a, *b]`))
	case c.keyIsMerge:
		c.merge = new(value.node)
	case c.key.Kind == visit.NodeList || c.key.Kind == visit.NodeMap:
		r.flaw(at(&c.key), errors.New("a key must be a name, not a list or mapping"))
	default:
		r.member(&c.members, visit.Member{Name: c.key.Text, Value: value.node, Line: c.key.Line, Column: c.key.Column})
	}
	c.hasKey = !c.hasKey
}

// applyMerge adds the keys of <<. A mapping's own win, then those of the earliest merge.
func (r *yamlReader) applyMerge(c *collection) {
	if c.merge == nil {
		return
	}
	sources := c.merge.Items
	if c.merge.Kind != visit.NodeList {
		sources = []visit.Node{*c.merge}
	}
	for _, source := range sources {
		if source.Kind != visit.NodeMap {
			r.flaw(at(&source), errors.New("<< takes a mapping or a list of mappings"))
		}
		for _, m := range source.Members {
			if c.members.find(m.Name) == nil {
				c.members.add(m)
			}
		}
	}
}

func (r *yamlReader) alias(name string, pos position) converted {
	c := r.anchors[name]
	switch {
	case c == nil:
		// Its name may be a password that starts with a star.
		r.stop(pos, errors.New("this alias has no anchor; text that starts with * needs quotes"))
		return converted{}
	case c.weight == 0:
		r.stop(pos, errors.New("this alias refers to a value that contains it"))
	case len(r.keys)+c.height > MaxDepth:
		r.stop(pos, errDepth)
	}
	r.charge(pos, cost{expanded: c.weight, mappings: c.mappings})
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
