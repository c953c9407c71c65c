package config

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/spell"
	"github.com/kin/kin/visit"
)

// formatVersion is the value of a document's key "kin".
const formatVersion = 1

// A compiler checks a document against the classes and turns it into specs.
type compiler struct {
	report
	ctx     context.Context
	doc     *Document
	root    *kin.Object // nil if the check is offline
	objects *kin.Object // the container at objectsPath, if it exists
	before  *record
	dropped []string // the modules that are to be unloaded

	classes  classes
	named    map[string]*kin.Class
	specs    []*spec // parents first
	index    map[string]*spec
	byName   map[string][]target // for partial paths; made on first use
	searched int                 // see maxSearch
	partial  bool                // specs has only those that the shortcut touched
}

// sections checks the top of the document and returns its two parts.
func (c *compiler) sections() (modules, objects []visit.Member) {
	root := &c.doc.root
	if root.Kind == visit.NodeNull || !c.expectMap(root, "", "", "a mapping with the keys kin and objects") {
		return nil, nil
	}
	if len(root.Members) > 0 && root.Get("kin") == nil {
		c.addf(at(root), "", "", `the document must state its format, with "kin: %d"`, formatVersion)
	}
	for i := range root.Members {
		switch m := &root.Members[i]; {
		case m.Name == "kin":
			if v := m.Value.Typed(); v.Kind != visit.NodeNumber || v.Text != strconv.Itoa(formatVersion) {
				c.addf(at(&m.Value), "", "kin", "this program reads only format %d, given as a number", formatVersion)
			}
		case m.Name == "$schema", strings.HasPrefix(m.Name, "x-"):
		case m.Name != "modules" && m.Name != "objects":
			c.addf(atKey(m), "", "", "unknown key %q%s", brief(m.Name), spell.Hint(m.Name, slices.Values([]string{"kin", "modules", "objects"})))
		case m.Value.Kind == visit.NodeNull, !c.expectMap(&m.Value, "", m.Name, "a mapping of names"):
		case m.Name == "modules":
			modules = m.Value.Members
		default:
			objects = m.Value.Members
		}
	}
	return modules, objects
}

func (c *compiler) expectMap(n *visit.Node, path, key, want string) bool {
	if n.Kind != visit.NodeMap {
		c.mismatch(n, path, key, want)
	}
	return n.Kind == visit.NodeMap
}

func (c *compiler) mismatch(n *visit.Node, path, key, want string) {
	got := "a single value"
	switch n.Kind {
	case visit.NodeNull:
		got = "nothing"
	case visit.NodeList:
		got = "a list"
	case visit.NodeMap:
		got = "a mapping"
	}
	c.add(at(n), path, key, kindError{kin.ErrType, "expected " + want + ", got " + got})
}

// name reads a type, id or link.
func (c *compiler) name(n *visit.Node, path, key, want string) (string, bool) {
	if referenceIn(n) != nil {
		value, err := c.doc.follow(n, visit.KindString)
		if err != nil {
			c.add(at(n), path, key, err)
		}
		return value.Text, err == nil
	}
	if !isText(n) {
		c.mismatch(n, path, key, want)
	}
	return n.Text, isText(n)
}

func (c *compiler) exhausted() bool { return c.full() || len(c.specs) > MaxObjects }

func (c *compiler) compile(objects []visit.Member) {
	c.index = make(map[string]*spec, len(objects))
	for i := 0; i < len(objects) && !c.exhausted(); i++ {
		m := &objects[i]
		if err := checkName(m.Name); err != nil {
			c.add(atKey(m), objectsPath, "", err)
		} else {
			c.object(&spec{name: m.Name, pos: atKey(m)}, &m.Value)
		}
	}
}

// The longest name or id, and the longest path of an object, in bytes.
const maxName, maxPath = 200, 1024

func checkName(name string) error {
	if name == "" || len(name) > maxName || strings.ContainsAny(name, "/*") || printable(name) != name {
		return fmt.Errorf("%q cannot be a name: use 1 to %d bytes of printable text without / or *", brief(name), maxName)
	}
	return nil
}

// object completes s, which has its name and place, from its mapping.
func (c *compiler) object(s *spec, n *visit.Node) {
	holder := c.objects
	if s.path = objectsPath + "/" + s.name; s.parent != nil {
		holder, s.path = s.parent.obj, s.parent.path+"/"+s.name
		s.parent.children = append(s.parent.children, s)
	}
	if len(s.path) > maxPath {
		c.addf(s.pos, brief(s.path), "", "the path is longer than %d bytes", maxPath)
		return
	} else if len(c.specs) == MaxObjects {
		c.addf(s.pos, "", "", "the document has more than %d objects", MaxObjects)
	}
	c.specs, c.index[s.path] = append(c.specs, s), s
	c.match(s, holder)
	if !c.expectMap(n, s.path, "", "a mapping with a type") {
		return
	}
	if s.class = c.classOf(s, n); s.class == nil {
		return
	}
	s.keys = make([]key, 0, min(len(s.class.keys), len(n.Members)+len(s.class.unasked)))
	for i := range n.Members {
		switch m, p := &n.Members[i], s.class.byName[n.Members[i].Name]; {
		case m.Name == "type", m.Name == "id" && s.slot != nil && s.slot.List && (p == nil || p.ReadOnly):
		case p == nil:
			if !c.full() {
				hint := spell.Hint(m.Name, slices.Values(append(namesOf(s.class.keys), "type")))
				c.add(atKey(m), s.path, "", kindf(kin.ErrNoProperty, "class %q has no key %q%s", s.class.Name(), brief(m.Name), hint))
			}
		case p.Embedded:
			c.object(&spec{parent: s, slot: p, name: p.Name, pos: atKey(m)}, &m.Value)
		case p.ReadOnly:
			c.add(atKey(m), s.path, p.Name, kin.ErrReadOnly)
		case isSlot(p):
			s.keys = append(s.keys, key{prop: p, written: &m.Value, items: c.items(s, p, &m.Value)})
		default:
			s.keys = append(s.keys, c.value(s, p, &m.Value))
		}
	}
	for _, p := range s.class.unasked {
		switch {
		case n.Get(p.Name) != nil:
		case p.Embedded:
			c.object(&spec{parent: s, slot: p, name: p.Name, pos: s.pos}, new(object()))
		case required(p) && !s.embedded(): // its parent may supply an embedded object's
			c.add(s.pos, s.path, p.Name, kin.ErrRequired)
		case settableByHand(p):
			s.keys = append(s.keys, key{prop: p})
		}
	}
}

func namesOf(props []*kin.Property) (names []string) {
	for _, p := range props {
		names = append(names, p.Name)
	}
	return names
}

// match finds the object that runs at the path of s, and its record.
func (c *compiler) match(s *spec, holder *kin.Object) {
	if holder == nil {
		return
	}
	if s.obj = kin.ChildOf(holder, s.name); s.obj == nil {
		return
	}
	if s.old = c.before.index[s.path]; s.old == nil || s.old.obj != s.obj {
		s.old, s.foreign = &spec{obj: s.obj}, true
	}
}

// items reads a link, a child, or a list of them.
func (c *compiler) items(s *spec, p *kin.Property, n *visit.Node) []item {
	nodes := n.Items
	switch {
	case n.Kind == visit.NodeNull:
	case !p.List:
		nodes = []visit.Node{*n}
	case n.Kind != visit.NodeList:
		c.mismatch(n, s.path, p.Name, "a list")
		return nil
	}
	if len(nodes) == 0 && p.Required {
		c.add(at(n), s.path, p.Name, kin.ErrRequired)
	}
	items, anonymous := make([]item, 0, len(nodes)), 0
	for i := 0; i < len(nodes) && !c.exhausted(); i++ {
		n, want := &nodes[i], "the path of an object, or a mapping"
		if p.Kind == kin.AliasProperty {
			want = "the path of an object"
		}
		if p.Kind == kin.AliasProperty || p.Kind == kin.LinkProperty && (n.Kind != visit.NodeMap || referenceIn(n) != nil) {
			if link, ok := c.name(n, s.path, p.Name, want); ok {
				items = append(items, item{link: link, pos: at(n)})
			}
			continue
		}
		child := &spec{parent: s, slot: p, name: p.Name, pos: at(n)}
		if c.expectMap(n, s.path, p.Name, "a mapping, as this object owns what it holds here") && (!p.List || c.nameItem(child, n, &anonymous)) {
			c.object(child, n)
			items = append(items, item{target: target{spec: child}, inline: true, pos: at(n)})
		}
	}
	return items
}

// nameItem names an inline item of a list by its id, or by its rank among those without one.
func (c *compiler) nameItem(s *spec, n *visit.Node, anonymous *int) bool {
	id, ok, pos := strconv.Itoa(*anonymous), true, at(n)
	switch given := n.Get("id"); {
	case given == nil:
		*anonymous++
	case given.Kind == visit.NodeNumber:
		id, pos = given.Text, at(given)
	default:
		id, ok = c.name(given, s.parent.path, s.slot.Name, "a name for the id")
		pos = at(given)
	}
	s.name = s.slot.Name + "[" + id + "]"
	err := checkName(id)
	if first := c.index[s.parent.path+"/"+s.name]; first != nil {
		err = kindf(kin.ErrExists, "duplicate id %q (first given on line %d)", id, first.pos.line)
	}
	if ok && err != nil {
		c.add(pos, s.parent.path, s.slot.Name, err)
	}
	return ok && err == nil
}
