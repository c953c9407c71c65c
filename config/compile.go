package config

import (
	"context"
	"errors"
	"fmt"
	"iter"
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

	classes classes
	named   map[string]*kin.Class
	specs   []*spec // parents first
	index   map[string]*spec
	byName  map[string][]target // for partial paths; made on first use
	partial bool                // specs has only those that the shortcut touched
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

func (c *compiler) compile(objects []visit.Member) {
	c.index = make(map[string]*spec, max(len(objects), len(c.before.specs)))
	for i := range objects {
		m := &objects[i]
		if err := checkName(m.Name); err != nil {
			c.add(atKey(m), objectsPath, "", err)
		} else {
			c.object(&spec{name: m.Name, pos: atKey(m)}, &m.Value)
		}
	}
}

// maxName leaves room for a list's name around an id.
const maxName = 200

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

// classOf returns nil if it has reported a problem.
func (c *compiler) classOf(s *spec, n *visit.Node) *class {
	var found *kin.Class
	pos := s.pos
	if t := n.Get("type"); t != nil {
		name, ok := c.name(t, s.path, "type", "the name of a class")
		if pos = at(t); !ok {
			return nil
		}
		if found = c.find(name, s, pos); found == nil {
			return nil
		}
	} else if found = impliedClass(s.slot); found == nil {
		c.add(pos, s.path, "type", kindf(kin.ErrRequired, "a value is required%s", c.choices(s.slot)))
		return nil
	}
	switch {
	case s.embedded() && found != s.slot.TargetClass:
		c.add(pos, s.path, "type", kindf(kin.ErrType, "it is part of its parent, and always a %s", s.slot.TargetClass.Name()))
	case s.embedded():
		return c.classes.describe(found)
	case found.Abstract():
		c.add(pos, s.path, "type", kindf(kin.ErrAbstract, "class %q is abstract%s", found.Name(), c.choices(s.slot)))
	case !found.UserCreatable():
		c.add(pos, s.path, "type", kindf(kin.ErrType, "class %q is not user-creatable", found.Name()))
	default:
		if s.slot != nil && !s.slot.Accepts(found) {
			c.add(pos, s.path, "type", kindf(kin.ErrType, "expected a %s, got a %s%s", wanted(s.slot), found.Name(), c.choices(s.slot)))
		}
		return c.classes.describe(found)
	}
	return nil
}

// impliedClass returns the class of a mapping without a type, or nil.
func impliedClass(slot *kin.Property) *kin.Class {
	if slot == nil || slot.TargetClass == nil || slot.TargetClass.Abstract() {
		return nil
	}
	return slot.TargetClass
}

func wanted(slot *kin.Property) string {
	if slot.TargetClass != nil {
		return slot.TargetClass.Name()
	}
	return slot.Target.String()
}

func (c *compiler) find(name string, s *spec, pos position) *kin.Class {
	if found := c.named[name]; found != nil || c.full() {
		return found
	}
	found, err := kin.Find(c.ctx, name)
	if errors.Is(err, kin.ErrNoClass) {
		err = kindf(kin.ErrNoClass, "unknown class %q%s", brief(name), spell.Hint(name, creatable(nil)))
	} else if err == nil && slices.Contains(c.dropped, found.Module().ID()) {
		err = kindf(kin.ErrNoClass, "class %q belongs to module %s, which the document no longer loads", name, found.Module().ID())
	}
	if err != nil {
		c.add(pos, s.path, "type", err)
		return nil
	}
	c.named[name] = found
	return found
}

// creatable yields the names of the classes that a document may put in a slot,
// or if that is nil at the top.
func creatable(slot *kin.Property) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, c := range kin.Classes() {
			if c.UserCreatable() && (slot == nil || slot.Accepts(c)) && !yield(c.Name()) {
				return
			}
		}
	}
}

func (c *compiler) choices(slot *kin.Property) string {
	if c.full() {
		return ""
	}
	names := slices.Collect(creatable(slot))
	if len(names) == 0 {
		return ""
	}
	return " (choose from " + abridge(names, ", ") + ")"
}

func abridge(names []string, separator string) string {
	const most = 12
	if len(names) > most {
		return fmt.Sprintf("%s%s... %d more", strings.Join(names[:most], separator), separator, len(names)-most)
	}
	return strings.Join(names, separator)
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
	for i := range nodes {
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

// value reads a property that holds a value.
func (c *compiler) value(s *spec, p *kin.Property, n *visit.Node) key {
	k := key{prop: p, written: n, node: n}
	e := expander{doc: c.doc, offline: c.root == nil}
	if n.Kind == visit.NodeMap || n.Kind == visit.NodeList || partOf(&p.Field).compound() {
		if k.node = new(e.expand(n, partOf(&p.Field), runningSecrets(s, p, n))); n.Kind == visit.NodeNull {
			k.node.Kind = emptyKind(p.Type)
		}
		for _, e := range e.errs {
			c.add(position{e.Line, e.Column}, s.path, p.Name, e.Err)
		}
	}
	if old := s.old.key(p.Name); e.unknown == nil && old.given() && old.node != nil && s.old.class.Class == s.class.Class && old.node.Equal(*k.node) {
		k.value = old.value
		return k
	}
	r := visit.NewReader(k.node)
	r.All = true
	err := protect(func() (err error) {
		k.value, err = p.Decode(r)
		return err
	})
	for _, err := range visit.Errors(err) {
		// A validator's complaint has no position, and may be about an unknown part too.
		if e.unknown == nil || err.Line > 0 && !slices.Contains(e.unknown, position{err.Line, err.Column}) {
			c.addValueErrors(err, at(n), s.path, p.Name)
		}
	}
	return k
}

func (r *report) addValueErrors(err error, pos position, path, key string) {
	for _, e := range visit.Errors(err) {
		where, inner := pos, key
		if e.Line > 0 {
			where = position{e.Line, e.Column}
		}
		if inner != "" && e.Path != "" && e.Path[0] != '[' {
			inner += "."
		}
		r.add(where, path, inner+e.Path, e.Err)
	}
}

// emptyKind makes a list or map empty when all its entries are commented out.
func emptyKind(t *visit.Type) visit.NodeKind {
	switch t.Kind() {
	case visit.KindList:
		return visit.NodeList
	case visit.KindMap:
		return visit.NodeMap
	}
	return visit.NodeNull
}

// runningSecrets returns the value that a $keep in n takes from, or nil.
func runningSecrets(s *spec, p *kin.Property, n *visit.Node) *visit.Node {
	if s.obj == nil || s.obj.Class().Name() != s.class.Name() || !mentions(n, keyKeep) {
		return nil
	}
	value, err := get[any](s.obj, p.Name)
	if err != nil {
		return nil
	}
	current, err := encodeAny(value)
	if err != nil {
		return nil
	}
	return &current
}
