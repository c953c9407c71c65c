package config

import (
	"slices"

	"github.com/kin/kin"
	"github.com/kin/kin/visit"
)

// Schema returns a JSON Schema (draft 2020-12) for documents of the classes
// that are registered now. It cannot express where links lead, what validators
// and text types accept, or the range of a duration or of a size with a unit.
func Schema() ([]byte, error) {
	w := &schemaWriter{defs: object(), names: map[any]string{}, taken: map[string]bool{}}
	fileOrExec := member("oneOf", list(object(member("required", texts("file"))), object(member("required", texts("exec")))))
	entry := object(member("allOf", list(w.literal(moduleField, moduleField.Type, false), object(fileOrExec))))
	module := anyOf(w.orReference(typed("string"), false), entry, overlaySchema())
	section := func(entry visit.Node, doc string) visit.Node {
		return documented(orNull(typed("object", member("propertyNames", nameSchema()), member("additionalProperties", entry))), doc)
	}
	doc := closed(object(
		member("$schema", boolean(true)),
		member("kin", documented(object(member("const", number(formatVersion))), "the version of the document format")),
		member("modules", section(module, "the modules to load, by id")),
		member("objects", section(object(member("if", overlaySchema()), member("else", w.choice(nil))), "the objects to create, by name")),
	))
	put(&doc, "patternProperties", object(member("^x-", boolean(true))))
	put(&doc, "if", object(member("minProperties", number(1))))
	put(&doc, "then", object(member("required", texts("kin"))))
	doc.Members[0].Value = texts("object", "null")
	doc.Members = slices.Insert(doc.Members, 0,
		member("$schema", text("https://json-schema.org/draft/2020-12/schema")), member("title", text("kin document")))
	put(&doc, "$defs", w.defs)
	return marshalJSON(&doc)
}

// overlaySchema describes a mapping with $merge, whose class is in another file.
func overlaySchema() visit.Node {
	merge := documented(object(member("const", boolean(true))), "lay these keys over those of an earlier file")
	return typed("object", member("properties", object(member(keyMerge, merge))), member("required", texts(keyMerge)))
}

func orNull(n visit.Node) visit.Node { return anyOf(n, typed("null")) }

func nameSchema() visit.Node {
	return typed("string", member("pattern", text(`^[^/*\x00-\x1f\x7f]+$`)), member("maxLength", number(maxName)))
}

// choice describes the mappings that may fill a slot, or if that is nil stand
// at the top. It picks by type, so that an editor reports only the errors of
// the class that was meant.
func (w *schemaWriter) choice(slot *kin.Property) visit.Node {
	names, cases := slices.Collect(creatable(slot)), list()
	inList := slot != nil && slot.List
	for _, name := range names {
		if c, err := kin.Lookup(name); err == nil {
			condition := object(member("properties", object(member("type", object(member("const", text(name)))))))
			if c != impliedClass(slot) {
				put(&condition, "required", texts("type"))
			}
			cases.Items = append(cases.Items, object(member("if", condition), member("then", w.class(c, inList, false))))
		}
	}
	if len(names) == 0 {
		return boolean(false)
	}
	n := typed("object", member("properties", object(member("type", w.orReference(oneOfNames(names...), false)))), member("allOf", cases))
	if c := impliedClass(slot); c == nil || !c.UserCreatable() {
		put(&n, "required", texts("type"))
	}
	return n
}

func (w *schemaWriter) class(c *kin.Class, inList, embedded bool) visit.Node {
	type key struct {
		*kin.Class
		inList, embedded bool
	}
	name := "class." + c.Name()
	if inList {
		name = "item." + c.Name()
	} else if embedded {
		name = "part." + c.Name()
	}
	return w.define(key{c, inList, embedded}, name, func() visit.Node {
		d := describeClass(c)
		properties, needed := object(member("type", object(member("const", text(c.Name()))))), []string(nil)
		if p := d.byName["id"]; inList && (p == nil || p.ReadOnly) {
			put(&properties, "id", documented(w.orReference(anyOf(nameSchema(), typed("number")), false), "identifies the item from one apply to the next"))
		}
		for _, k := range policyKeys {
			if !embedded || k.name == keyLog {
				put(&properties, k.name, w.define(k.name, "key."+k.name[1:], func() visit.Node { return w.field(k.field, k.field.Type, false) }))
			}
		}
		for _, p := range d.keys {
			if put(&properties, p.Name, w.property(p)); required(p) && !embedded && !p.Embedded {
				needed = append(needed, p.Name)
			}
		}
		return documented(closed(properties, needed...), c.Doc())
	})
}

func (w *schemaWriter) property(p *kin.Property) visit.Node {
	if p.Embedded {
		return documented(w.class(p.TargetClass, false, true), p.Doc)
	}
	if !isSlot(p) {
		n := w.field(&p.Field, p.Type, false)
		if !p.Secret && holdsAny(p.Type, map[*visit.Type]bool{}) {
			n = documented(anyOf(n, keepSchema()), p.Doc)
		}
		if emptyKind(p.Type) == visit.NodeNull || !accepts(&p.Field, p.Type, visit.Node{Kind: emptyKind(p.Type)}) {
			return n
		}
		return documented(orNull(n), p.Doc)
	}
	link := w.orReference(typed("string", member("minLength", number(1))), false)
	n := link
	switch p.Kind {
	case kin.LinkProperty:
		n = anyOf(link, w.choice(p))
	case kin.ChildProperty:
		n = w.choice(p)
	}
	if p.List {
		if n = typed("array", member("items", n)); p.Required {
			put(&n, "minItems", number(1))
		}
	}
	if !p.Required {
		n = orNull(n)
	}
	return documented(n, p.Doc)
}
