package config_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kin/kin/config"
	"github.com/kin/kin/visit/jsonvisit"
)

// writeFiles takes names and contents in turn.
func writeFiles(t *testing.T, pairs ...string) {
	t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		err := errors.Join(os.MkdirAll(filepath.Dir(pair[0]), 0o700), os.WriteFile(pair[0], []byte(pair[1]), 0o600))
		if err != nil {
			t.Fatal(err)
		}
	}
}

// texts makes files named a.yaml, b.yaml and so on.
func texts(contents ...string) (files []config.File) {
	for i, text := range contents {
		files = append(files, config.File{Name: fmt.Sprintf("%c.yaml", 'a'+i), Text: []byte(text)})
	}
	return files
}

func (w *world) parse(p *config.Parser, files []config.File) *config.Document {
	w.Helper()
	doc, err := p.Parse(files...)
	w.must(err)
	return doc
}

func TestFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFiles(t,
		"base/10.yaml", "kin: 1\nobjects:\n  a: {type: part, label: {$file: name}, level: 2, peer: b, notes: {x: '1', y: '1'}}",
		"base/20.json", `{"kin": 1, "objects": {"b": {"type": "part", "notes": {"x": "1"}}}}`,
		"base/name", "base\n", "base/.hidden.yaml", "[", "base/10.yaml~", "[", "base/sub.yaml/c.yaml", "[",
		"prod/p.yml", "objects:\n  a: {$merge: true, level: 3, token: {$file: name}, notes: {$merge: true, y: '2'}}\n  b: {$merge: true, notes: {z: '3'}}",
		"prod/name", "prod\n")
	files, err := config.LoadFiles("base", "prod/p.yml")
	if err != nil {
		t.Fatal(err)
	}
	source, err := config.NewSource(files...)
	if err != nil {
		t.Fatal(err)
	}
	w := newWorld(t, config.Options{})
	w.applyDocument(w.parse(new(config.Parser), files))
	a, b := w.part("a"), w.part("b")
	w.expect(fmt.Sprintln(a.Label, a.Token.Get(), a.Level.Get(), a.Notes.Get(), b.Notes.Get()), "base prod 3 map[x:1 y:2] map[z:3]\n")

	// The same document, as a host gets it.
	node, err := encodeWithSecrets(source)
	w.must(err)
	wire, err := jsonvisit.Append(nil, &node)
	w.must(err)
	var received config.Source
	w.must(jsonvisit.Unmarshal(wire, &received))
	remote, err := config.ParseRemote(received)
	w.must(err)
	w.expect(w.applyDocument(remote), "")
}

func TestProblemsOfSeveralFiles(t *testing.T) {
	const base = "kin: 1\nobjects:\n  a:\n    type: box\n    width: 1\n    lid: {level: 1}\n"
	for _, test := range []struct{ later, want string }{
		{"objects:\n\n  a: {type: part}", "b.yaml:3:3: /objects/a: it is already defined at a.yaml:3:3;"},
		{"objects:\n  a: {$merge: false}", "b.yaml:2:3: /objects/a: it is already defined at a.yaml:3:3;"},
		{"objects:\n  a: {$merge: 2}", "b.yaml:2:15: /objects/a: $merge: expected true or false"},
		{"objects:\n  A: {$merge: true}", `b.yaml:2:3: /objects/A: no earlier file defines it, so there is nothing for $merge to merge into (did you mean "a"?)`},
		{"objects:\n  a: {$merge: true, width: x}", "b.yaml:2:28: /objects/a: width: expected an integer"},
		{"objects:\n  a: {$merge: true, type: part}", "a.yaml:5:5: /objects/a: class"},
		{"objects:\n  a: {$merge: true, lid: {$merge: true, size: x}}", "b.yaml:2:47: /objects/a/lid: size:"},
		{"objects:\n  a: {$merge: true, width: {$merge: true}}", "b.yaml:2:28: /objects/a: no earlier file has a mapping here"},
		{"objects:\n  b: {type: part, peer: c}", "b.yaml:2:25: /objects/b: peer: no object"},
		{"{\"objects\": {\n\"b\": {\"type\": 1}}}", "b.yaml:2:15: /objects/b: type:"},
		{"objects:\n  b: {type: part, level: 1,\n    level: 2}", `b.yaml:3:5: /objects/b: duplicate key "level" (first given on line 2)`},
		{"kin: 2", "b.yaml:1:6: kin: this program reads only format 1"},
		{"\na: b: c", "b.yaml:2:5: mapping values"},
	} {
		// The second round finds the files that it has parsed in other places.
		var p config.Parser
		p.Parse(texts("# an earlier version\n\n\nkin: 1", test.later)...)
		for _, p := range []*config.Parser{new(config.Parser), &p} {
			doc, err := p.Parse(texts(base, test.later)...)
			if err == nil {
				err = config.Check(t.Context(), doc, config.Options{})
			}
			if !strings.HasPrefix(fmt.Sprint(err), test.want) {
				t.Errorf("%q:\n got %v\nwant %s", test.later, err, test.want)
			}
		}
	}
}

func TestReparsesOnlyWhatChanged(t *testing.T) {
	files := make([]config.File, 1000)
	write := func(i, level int) {
		text := fmt.Appendf(nil, "kin: 1\nobjects:\n  o%d: {type: part, level: %d}", i, level)
		files[i] = config.File{Name: fmt.Sprint(i, ".yaml"), Text: text}
	}
	for i := range files {
		write(i, 1)
	}
	w, p := newWorld(t, config.Options{}), new(config.Parser)
	first := w.parse(p, files)
	w.applyDocument(first)
	level := 1
	edit := testing.AllocsPerRun(3, func() { level++; write(500, level); w.parse(p, files) })
	if all := testing.AllocsPerRun(1, func() { w.parse(new(config.Parser), files) }); edit > all/50 {
		t.Errorf("one edit took %v allocations, and all the files %v", edit, all)
	}
	w.expect(w.applyDocument(w.parse(p, files)), "update o500 level: 1 -> 5")
	w.expect(w.applyDocument(first), "update o500 level: 5 -> 1")
}

func TestRemoteEditParsesLittleAndKnowsItsLines(t *testing.T) {
	text := "kin: 1\nobjects:\n"
	for i := range 2000 {
		text += fmt.Sprintf("  o%d: {type: part}\n", i)
	}
	w := newWorld(t, config.Options{})
	parse := func(parse func(config.Source) (*config.Document, error), text string) *config.Document {
		doc, err := parse(config.Source{Name: "t.yaml", Text: []byte(text)})
		w.must(err)
		return doc
	}
	_, err := w.Apply(t.Context(), parse(w.ParseRemote, text))
	w.must(err)
	edited := strings.Replace(text, "  o1:", "  # a new line\n  o1000: {type: part}\n  o1:", 1)
	all := testing.AllocsPerRun(1, func() { parse(config.ParseRemote, edited) })
	if edit := testing.AllocsPerRun(1, func() { parse(w.ParseRemote, edited) }); edit > all/2 {
		t.Errorf("one edit took %v allocations, and the whole file %v", edit, all)
	}
	_, err = w.Plan(t.Context(), parse(w.ParseRemote, edited))
	w.contains(err, `t.yaml:1005:3: /objects: duplicate key "o1000" (first given on line 5)`)
}

func TestMergeLeavesItsFilesAlone(t *testing.T) {
	files := texts("kin: 1\nobjects: {a: {type: part, level: 2, notes: {x: a}}}", "objects: {a: {$merge: true, level: 3, notes: {$merge: true, x: b}}}")
	w, p := newWorld(t, config.Options{}), new(config.Parser)
	w.applyDocument(w.parse(p, files))
	w.expect(w.applyDocument(w.parse(p, files)), "")
	w.expect(w.applyDocument(w.parse(p, files[:1])), `update a level: 3 -> 2; update a notes: {"x":"b"} -> {"x":"a"}`)
}

func TestBlankDocument(t *testing.T) {
	const a, b = "kin: 1\nobjects: {a: {type: part}}", "objects: {b: {type: part}}"
	w, p := newWorld(t, config.Options{}), new(config.Parser)
	w.expect(w.applyDocument(w.parse(p, texts(""))), "")
	w.applyDocument(w.parse(p, texts(a, b, "# never had objects")))
	for _, files := range [][]string{{}, {""}, {"\n"}, {"# note"}, {"{}"}, {"null"}, {"kin: 1"}, {"kin: 1\nobjects:\n"}, {a, ""}, {a, "objects:"}} {
		if _, err := w.Apply(t.Context(), w.parse(p, texts(files...))); !strings.Contains(fmt.Sprint(err), "objects: {}") {
			t.Errorf("%q: got %v", files, err)
		}
	}
	w.expect(w.applyDocument(w.parse(p, texts(a, "objects: {}", ""))), "remove b (part)")
	w.expect(w.applyDocument(w.parse(p, texts("kin: 1\nobjects: {}"))), "remove a (part)")
}

func TestBlankFileUnderANewName(t *testing.T) {
	const a, b, edit = "a=kin: 1\nobjects: {a: {type: part}}", "objects: {b: {type: part}}", "objects: {a: {$merge: true, level: 2}}"
	for _, test := range []struct {
		before, after []string // NAME=TEXT
		refused       bool
	}{
		{[]string{a, "b=" + b}, []string{a, "c="}, true},
		{[]string{a, "b=" + b}, []string{a, "c=", "d=objects: {d: {type: part}}"}, true},
		{[]string{a, "b=" + edit}, []string{a, "c=# nothing"}, true},
		{[]string{"1/" + a, "1/b=" + b}, []string{"2/" + a, "2/b="}, true},
		{[]string{a, "b=" + b}, []string{a, "c=objects: {}"}, false},
		{[]string{a, "b=" + b}, []string{a, "c=" + b, "d="}, false},
		{[]string{"1/" + a, "1/b=" + b, "1/c="}, []string{"2/" + a, "2/c="}, false},
	} {
		w := newWorld(t, config.Options{})
		apply := func(entries []string) error {
			var files []config.File
			for _, entry := range entries {
				name, text, _ := strings.Cut(entry, "=")
				files = append(files, config.File{Name: name, Text: []byte(text)})
			}
			_, err := w.Apply(t.Context(), w.parse(new(config.Parser), files))
			return err
		}
		w.must(apply(test.before))
		if err := apply(test.after); (err != nil) != test.refused || err != nil && !strings.Contains(err.Error(), "b has gone") {
			t.Errorf("from %q to %q: got %v", test.before, test.after, err)
		}
	}
}

func TestParserConfinesReferences(t *testing.T) {
	t.Setenv("KIN_TEST_CLOSED", "x")
	closed := errors.New("closed")
	p := &config.Parser{
		AllowEnv: func(string) error { return closed },
		Open:     func(string) (io.ReadCloser, error) { return nil, fs.ErrPermission },
	}
	for ref, want := range map[string]string{
		"{$env: KIN_TEST_CLOSED, default: a}": "a.yaml:2:34: closed",
		"{$expand: '${KIN_TEST_CLOSED:-a}'}":  "a.yaml:2:34: closed",
		"{$file: files_test.go, default: a}":  "cannot read files_test.go: permission denied",
	} {
		doc, err := p.Parse(texts("kin: 1\nobjects: {a: {type: part, label: " + ref + "}}")...)
		if err == nil {
			err = config.Check(t.Context(), doc, config.Options{})
		}
		if !strings.HasSuffix(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", ref, err, want)
		}
	}
}

func TestPathsFollowLinks(t *testing.T) {
	t.Chdir(t.TempDir())
	const text = "kin: 1\nobjects: {a: {type: part, label: {$file: ../name}}}"
	writeFiles(t, "real/conf/a.yaml", text, "real/name", "right", "name", "wrong")
	if err := os.Symlink("real/conf", "conf"); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"conf", "conf/a.yaml", "conf/../conf/a.yaml"} {
		w := newWorld(t, config.Options{})
		doc, err := config.ReadFile(name)
		w.must(err)
		w.applyDocument(doc)
		w.expect(w.part("a").Label, "right")
	}
}
