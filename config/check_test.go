package config_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
)

// Each line of the file that has a problem ends in a comment "### COLUMN TEXT".
func TestCheck(t *testing.T) {
	text, err := os.ReadFile("testdata/problems.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var want []string
	for i, line := range strings.Split(string(text), "\n") {
		for _, expected := range strings.Split(line, " ### ")[1:] {
			column, message, _ := strings.Cut(expected, " ")
			want = append(want, fmt.Sprintf("p.yaml:%d:%s: %s", i+1, column, message))
		}
	}
	class, _ := kin.Lookup("part")
	instances := class.Instances()
	for _, text := range []string{string(text), "\ufeff" + strings.ReplaceAll(string(text), "\n", "\r\n")} {
		doc, err := config.Parse("p.yaml", []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		problems, _ := errors.AsType[config.Problems](config.Check(t.Context(), doc, config.Options{}))
		for i := range max(len(problems), len(want)) {
			if i >= len(problems) || i >= len(want) || !strings.HasPrefix(problems[i].Error(), want[i]) {
				t.Fatalf("got\n%v\nwant\n%s", problems[min(i, len(problems)):], strings.Join(want[min(i, len(want)):], "\n"))
			}
		}
	}
	if class.Instances() != instances {
		t.Error("check created objects")
	}
}

func TestTopLevel(t *testing.T) {
	for text, want := range map[string]string{
		"":                           "^<nil>$",
		"{}":                         "^<nil>$",
		"kin: 1\nobjects:\nx-a: [1]": "^<nil>$",
		"[]":                         "1:1: expected a mapping with the keys kin and objects, got a list",
		"objects: {}":                `must state its format, with "kin: 1"`,
		"kin: 1\nobjects: {a: {type: part, " + strings.Repeat("parts: [{id: "+strings.Repeat("x", 200)+", ", 6) + strings.Repeat("}]", 6) + "}}": "the path is longer than 1024 bytes$",
		"kin: 2":                       "1:6: kin: this program reads only format 1",
		"kin: 1\nmodules: {m: a.wasm}": "2:11: /modules/m: this program cannot load modules",
		"kin: 1\nmodules: {m: {file: a, sha256: 12}}":                                    "sha256: expected 64 hexadecimal digits",
		"kin: 1\nobjects: {a: {type: part, token: {$keep: true}}}":                       "^<nil>$",
		"kin: 1\nobjects: {a: {type: part, uses: [" + strings.Repeat("x,", 5000) + "]}}": "stopped after 1000 problems$",
	} {
		doc, err := config.Parse("t.yaml", []byte(text))
		if err == nil {
			err = config.Check(t.Context(), doc, config.Options{})
		}
		if !regexp.MustCompile(want).MatchString(fmt.Sprint(err)) {
			t.Errorf("%.80q: got %.200v, want %s", text, err, want)
		}
	}
}

// FuzzDocument holds that what Check accepts can be applied over another
// document, and dumped to a document with an empty plan.
func FuzzDocument(f *testing.F) {
	problems, _ := os.ReadFile("testdata/problems.yaml")
	f.Add(string(problems), false)
	f.Add(`{"kin": 1, /* c */ "objects": {"a": {"type": "box", "width": 1, "lid": {"size": "1K", "peer": {}}}}}`, true)
	f.Add("kin: 1\nx-a: &a {type: part, level: 2}\nobjects:\n a: {<<: *a, peer: b, parts: [{id: y}, *a], notes: {k: v}}\n b: {<<: [*a], friend: /objects/a/peer, extra: [1.5, ~, {x: y}]}", false)
	f.Add("kin: 1\nobjects:\n a: {type: lone-part, base: {}, uses: [b, {id: 1, token: t}], accounts: [{user: u}]}\n b: {type: part, mode: m, any: {type: box, width: 0, lid-level: 3}}", false)
	f.Fuzz(func(t *testing.T, text string, isJSON bool) {
		doc, err := config.ParseRemote(config.Source{Name: map[bool]string{true: "f.json"}[isJSON], Text: []byte(text)})
		if err == nil {
			err = config.Check(context.Background(), doc, config.Options{})
		}
		if err != nil {
			if _, ok := errors.AsType[config.Problems](err); !ok || errors.As(err, new(*kin.PanicError)) {
				t.Fatal(err)
			}
			return
		}
		if strings.Contains(text, "keep") || strings.Contains(text, "adapted") {
			return // these depend on the tree, or on a constructor
		}
		w := newWorld(t, config.Options{})
		before := []string{"a: {type: part, peer: b, parts: [{id: x}, {id: y}]}", "b: {type: part, uses: [{}]}"}
		w.apply(before...)
		w.applyDocument(doc)
		w.apply(before...)
	})
}
