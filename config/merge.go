package config

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/spell"
	"github.com/kin/kin/visit"
)

// formatVersion is the value of a document's key "kin".
const formatVersion = 1

// keyMerge makes a mapping lay its keys over those of an earlier file.
const keyMerge = "$merge"

// A merger joins the sections of a document's files. It changes none of their
// nodes, which other documents share.
type merger struct {
	report
	modules, objects memberSet
	versioned        bool // some file states the format
}

// assemble gives d the sections of its files.
func (d *Document) assemble() {
	m := merger{report: report{files: d.files}}
	var first *visit.Node
	for _, f := range d.files {
		m.problems = append(m.problems, f.flaws[:min(len(f.flaws), maxProblems-len(m.problems))]...)
		if first == nil && len(f.root.Members) > 0 {
			first = &f.root
		}
		m.file(&f.root)
		if !f.silent() {
			d.objects.Kind = visit.NodeMap
		}
	}
	if first != nil && !m.versioned {
		m.addf(at(first), "", "", `the document must state its format, with "kin: %d"`, formatVersion)
	}
	d.modules.Members, d.objects.Members, d.flaws = m.modules.list, m.objects.list, m.problems
}

// file checks the top of one file, and adds its sections.
func (m *merger) file(root *visit.Node) {
	if root.Kind == visit.NodeNull || !m.expectMap(root, "", "", "a mapping with the keys kin and objects") {
		return
	}
	for i := range root.Members {
		switch top := &root.Members[i]; {
		case top.Name == "kin":
			m.versioned = true
			if v := top.Value.Typed(); v.Kind != visit.NodeNumber || strings.TrimSuffix(v.Text, ".0") != strconv.Itoa(formatVersion) {
				m.addf(at(&top.Value), "", "kin", "this program reads only format %d, given as a number", formatVersion)
			}
		case top.Name == "$schema", strings.HasPrefix(top.Name, "x-"):
		case top.Name != "modules" && top.Name != "objects":
			m.addf(atKey(top), "", "", "unknown key %q%s", brief(top.Name), spell.Hint(top.Name, slices.Values([]string{"kin", "modules", "objects"})))
		case top.Value.Kind == visit.NodeNull, !m.expectMap(&top.Value, "", top.Name, "a mapping of names"):
		case top.Name == "modules":
			m.section(&m.modules, top)
		default:
			m.section(&m.objects, top)
		}
	}
}

// section adds the entries of one file's section to those of the earlier files.
func (m *merger) section(all *memberSet, section *visit.Member) {
	entries := section.Value.Members
	if len(m.files) == 1 && !slices.ContainsFunc(entries, func(e visit.Member) bool { return e.Value.Get(keyMerge) != nil }) {
		all.list = entries // spares the commonest document a copy and an index
		return
	}
	for _, entry := range entries {
		if m.full() {
			return
		}
		path, earlier := "/"+section.Name+"/"+brief(entry.Name), all.find(entry.Name)
		merge := m.takeMergeKey(&entry.Value, path)
		switch {
		case earlier == nil && merge:
			hint := ""
			if len(m.problems) < maxHints {
				hint = spell.Hint(entry.Name, all.names)
			}
			m.addf(atKey(&entry), path, "", "no earlier file defines it, so there is nothing for %s to merge into%s", keyMerge, hint)
		case earlier == nil:
			all.add(entry)
		case !merge:
			p := m.files.problem(atKey(earlier), "", "", nil)
			m.add(atKey(&entry), path, "", kindf(kin.ErrExists, "it is already defined at %s:%d:%d; to change it from here, add %s: true", p.File, p.Line, p.Column, keyMerge))
		case section.Name == "modules":
			earlier.Value = m.overlay(moduleMapping(earlier.Value), entry.Value, path)
		default:
			earlier.Value = m.overlay(earlier.Value, entry.Value, path)
		}
	}
}

// takeMergeKey removes $merge from n, and reports whether it asks for a merge.
func (m *merger) takeMergeKey(n *visit.Node, path string) bool {
	value := n.Get(keyMerge)
	if value == nil {
		return false
	}
	n.Members = slices.DeleteFunc(slices.Clone(n.Members), func(e visit.Member) bool { return e.Name == keyMerge })
	var merge bool
	if visit.Value(visit.NewReader(value), &merge) != nil {
		m.add(at(value), path, keyMerge, errors.New("expected true or false"))
		return true
	}
	return merge
}

// overlay returns the mapping under with the keys of over in place of its own.
// A value that has $merge too is laid over the earlier value in the same way.
func (m *merger) overlay(under, over visit.Node, path string) visit.Node {
	if under.Kind != visit.NodeMap || referenceIn(&under) != nil {
		m.addf(at(&over), path, "", "no earlier file has a mapping here for %s to merge into", keyMerge)
		return over
	}
	set := indexOf(&under)
	for _, e := range over.Members {
		earlier := set.find(e.Name)
		if earlier == nil {
			set.add(visit.Member{Name: e.Name})
			earlier = set.find(e.Name)
		}
		merge := m.takeMergeKey(&e.Value, path)
		if merge {
			e.Value = m.overlay(earlier.Value, e.Value, path)
		}
		*earlier = e
	}
	under.Members = set.list
	return under
}
