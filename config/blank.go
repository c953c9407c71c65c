package config

// A failed generator or a half-written file leaves a text that says nothing
// about objects. That is never taken as an order to remove any.

import (
	"bytes"
	"errors"
	"path/filepath"
	"slices"

	"github.com/kin/kin/visit"
)

// silent reports whether f has no mapping of objects, not even an empty one.
func (f *parsedFile) silent() bool {
	objects := f.root.Get("objects")
	return objects == nil || objects.Kind == visit.NodeNull
}

func (f *parsedFile) objects() []visit.Member {
	if f == nil || f.silent() {
		return nil
	}
	return f.root.Get("objects").Members
}

// checkBlank refuses a silent document, and a silent file that had objects or
// may be one that had them under another name.
func (c *compiler) checkBlank() {
	const advice = "write objects: {} if that is meant"
	switch {
	case len(c.before.specs) == 0, c.doc.restored != nil: // what was blank then was accepted then
		return
	case c.doc.objects.Kind == visit.NodeNull:
		c.addf(position{}, "", "", "the document is blank or has no objects, which would remove those that run; %s", advice)
		return
	case !slices.ContainsFunc(c.doc.files, (*parsedFile).silent):
		return
	}
	earlier, lost := c.before.files.byName(), lostFile(c.before.files, c.doc.files)
	wasSilent := map[string]bool{} // without the folder, which each apply may name differently
	for _, f := range c.before.files {
		if f.silent() {
			wasSilent[filepath.Base(f.Name)] = true
		}
	}
	for _, f := range c.doc.files {
		var cause string
		switch was := earlier[f.Name]; {
		case !f.silent(), c.full():
			continue
		case len(was.objects()) > 0:
			cause = "the file is blank or has lost its objects, which would remove those that run"
		case was == nil && lost != nil && !wasSilent[filepath.Base(f.Name)]:
			cause = "the file is new and has no objects, while " + brief(lost.Name) + " has gone with those that it had"
		default:
			continue
		}
		c.problems = append(c.problems, &Problem{File: f.Name, Err: errors.New(cause + "; " + advice + ", or delete the file")})
	}
}

// lostFile returns a file that has gone, and none of whose objects have moved
// to a new or edited one. It returns nil if there is none.
func lostFile(before, now fileSet) *parsedFile {
	earlier, present, moved := before.byName(), now.byName(), map[string]bool{}
	for _, f := range now {
		if was := earlier[f.Name]; was == nil || !bytes.Equal(was.Text, f.Text) {
			for _, m := range f.objects() {
				moved[m.Name] = true
			}
		}
	}
	for _, f := range before {
		objects := f.objects()
		if present[f.Name] == nil && len(objects) > 0 && !slices.ContainsFunc(objects, func(m visit.Member) bool { return moved[m.Name] }) {
			return f
		}
	}
	return nil
}

func (s fileSet) byName() map[string]*parsedFile {
	files := make(map[string]*parsedFile, len(s))
	for _, f := range s {
		files[f.Name] = f
	}
	return files
}
