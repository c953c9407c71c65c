package config

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/spell"
	"github.com/kin/kin/visit"
)

// A compiler checks a document against the classes and turns it into specs.
type compiler struct {
	report
	ctx     context.Context
	doc     *Document
	root    *kin.Object // nil if the check is offline
	objects *kin.Object // the container at objectsPath, if it exists
	before  *record
	dropped []string // the modules that are to be unloaded

	heldBack map[string]*setback // the paths at which the record stands in for the document
	disabled map[string]string   // the paths of the objects that are left out, by path and by name
	kept     map[keyAt]any       // the values of the keys that have a $keep

	hints    []string // see Plan
	classes  classes
	named    map[string]*kin.Class
	specs    []*spec // parents first
	index    map[string]*spec
	byName   map[string][]target // for partial paths; made on first use
	searched int                 // see maxSearch
	partial  bool                // specs has only those that the shortcut touched
}

// fresh returns a compiler of the same document that has compiled nothing.
func (c *compiler) fresh() compiler {
	return compiler{
		report: c.doc.report(),
		ctx:    c.ctx, doc: c.doc, root: c.root, before: c.before, dropped: c.dropped, heldBack: c.heldBack, kept: c.kept,
		classes: classes{}, named: map[string]*kin.Class{},
	}
}

func (r *report) expectMap(n *visit.Node, path, key, want string) bool {
	if n.Kind != visit.NodeMap {
		r.mismatch(n, path, key, want)
	}
	return n.Kind == visit.NodeMap
}

func (r *report) mismatch(n *visit.Node, path, key, want string) {
	got := "a single value"
	switch n.Kind {
	case visit.NodeNull:
		got = "nothing"
	case visit.NodeList:
		got = "a list"
	case visit.NodeMap:
		got = "a mapping"
	}
	r.add(at(n), path, key, kindError{kin.ErrType, "expected " + want + ", got " + got})
}

var nameType, _ = visit.TypeOf(reflect.TypeFor[string]())

// namePart is the place of a type, id or link.
var namePart = part{t: nameType, required: true}

// name reads a type, id or link.
func (c *compiler) name(n *visit.Node, path, key, want string) (string, bool) {
	n = c.doc.source.settle(n)
	if referenceIn(n) != nil {
		value, err := c.doc.follow(n, namePart)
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
	c.nameDuplicates()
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
	s.path = objectsPath + "/" + s.name
	if s.parent != nil {
		s.path = s.parent.path + "/" + s.name
	}
	if len(s.path) > maxPath {
		c.addf(s.pos, brief(s.path), "", "the path is longer than %d bytes", maxPath)
		return
	}
	s.policy = c.readPolicy(s, n)
	if s.policy.disabled {
		c.disable(s)
		return
	}
	c.enter(s)
	if c.heldBack[s.path] != nil && s.old != nil {
		c.retain(s)
		return
	}
	if !c.expectMap(n, s.path, "", "a mapping with a type") {
		return
	}
	if s.class = c.classOf(s, n); s.class == nil {
		return
	}
	s.keys = make([]key, 0, s.class.countKeys(n, c.root != nil))
	for i := range n.Members {
		switch m, p := &n.Members[i], s.class.byName[n.Members[i].Name]; {
		case m.Name == "type", isPolicyKey(m.Name), m.Name == "id" && s.slot != nil && s.slot.List && (p == nil || p.ReadOnly):
		case p == nil:
			c.unknownKey(s, m)
		case p.Embedded:
			c.object(&spec{parent: s, slot: p, name: p.Name, pos: atKey(m)}, &m.Value)
		case p.ReadOnly:
			c.add(atKey(m), s.path, p.Name, kin.ErrReadOnly)
		case isSlot(p):
			s.keys = append(s.keys, key{prop: p, written: &m.Value, items: c.items(s, p, &m.Value)})
		default:
			s.keys = append(s.keys, c.valueOrKept(s, p, &m.Value))
		}
	}
	for _, p := range s.class.unasked {
		switch {
		case n.Get(p.Name) != nil:
		case p.Embedded:
			c.object(&spec{parent: s, slot: p, name: p.Name, pos: s.pos}, new(object()))
		case required(p) && !s.embedded(): // its parent may supply an embedded object's
			c.add(s.pos, s.path, p.Name, kin.ErrRequired)
		case settableByHand(p) && c.root != nil:
			s.keys = append(s.keys, key{prop: p})
		}
	}
}

// enter adds s, which has its path, to the specs.
func (c *compiler) enter(s *spec) {
	holder := c.objects
	if s.parent != nil {
		holder, s.parent.children = s.parent.obj, append(s.parent.children, s)
	}
	if len(c.specs) == MaxObjects {
		c.addf(s.pos, "", "", "the document has more than %d objects", MaxObjects)
	}
	c.specs, c.index[s.path] = append(c.specs, s), s
	c.match(s, holder)
}

// unknownKey reports m. In a mapping that may hold a secret it gives no name,
// which may be the tail of one, as in {pass:hunter2} or {pass: a,hunter2}.
func (c *compiler) unknownKey(s *spec, m *visit.Member) {
	if c.full() {
		return
	}
	head, _, _ := strings.Cut(m.Name, ":")
	which, hint := strconv.Quote(brief(m.Name)), spell.Hint(head, slices.Values(append(namesOf(s.class.keys), "type", keyRestart, keyOptional, keyDisabled, keyLog)))
	if s.class.holdsSecret() {
		which = "of this name"
	}
	c.add(atKey(m), s.path, "", kindf(kin.ErrNoProperty, "class %q has no key %s%s", s.class.Name(), which, hint))
}

// nameDuplicates lets the problems of duplicate keys name those that can be no
// part of a secret, now that the document's classes are known.
func (c *compiler) nameDuplicates() {
	// An object whose class is unknown may hold anything.
	untyped := len(c.problems) > 0 && slices.ContainsFunc(c.specs, func(s *spec) bool { return s.class == nil })
	for i, p := range c.problems {
		e, ok := p.Err.(duplicateKey)
		if !ok || e.public {
			continue
		}
		declared, secret := e.name == "type" || e.name == "id" || isPolicyKey(e.name), untyped || len(c.classes) == 0
		for _, class := range c.classes {
			declared, secret = declared || class.byName[e.name] != nil, secret || class.holdsSecret()
		}
		e.public = declared || !secret
		c.problems[i] = &Problem{p.File, p.Line, p.Column, p.Path, p.Key, e}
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
	if s.old = c.before.created(s.obj, s.path); s.old == nil {
		s.old, s.foreign = &spec{obj: s.obj}, true
	}
}

// items reads a link, a child, or a list of them.
func (c *compiler) items(s *spec, p *kin.Property, n *visit.Node) []item {
	n = c.doc.source.settle(n)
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
		n, want := c.doc.source.settle(&nodes[i]), "the path of an object, or a mapping"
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
			it := item{target: target{spec: child}, inline: true, pos: at(n)}
			if child.policy.disabled {
				it = item{disabled: true, link: child.path}
			}
			items = append(items, it)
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
		err = kindf(kin.ErrExists, "duplicate id %q (first given on line %d)", id, c.files.problem(first.pos, "", "", nil).Line)
	}
	if ok && err != nil {
		c.add(pos, s.parent.path, s.slot.Name, err)
	}
	return ok && err == nil
}
