package config

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/kin/kin/visit"
	"github.com/kin/kin/visit/jsonvisit"
)

func utf16LE(s string) string {
	var b []byte
	for _, u := range utf16.Encode([]rune("\ufeff" + s)) {
		b = append(b, byte(u), byte(u>>8))
	}
	return string(b)
}

var readable = []struct{ name, text, want string }{
	{"a.yaml", "", "null"},
	{"a.yaml", "# nothing\n---\n", "null"},
	{"a.json", " \n// nothing\n", "null"},
	{"a.yaml", "\ufeffa: 1\r\n# note\r\nb: |\r\n  x\r\n", `{"a":1,"b":"x\n"}`},
	{"a.yaml", "---\na: 1\n---\n", `{"a":1}`},
	{"a.yaml", utf16LE("a: é\n"), `{"a":"é"}`},
	{"a.json", utf16LE(`{"a": "é"}`), `{"a":"é"}`},
	{"a.yaml", "{\n\t\"a\": [\n\t\t1\n\t]\n}\n", `{"a":[1]}`},
	{"a.JSON", "\ufeff{/* a\n*/\"a//\": \"\\ud83d\\ude00#\\\"\" # b\r\n}// c", `{"a//":"😀#\""}`},
	{"a.yaml", "a: [007, '1', !!str 2, ~, 2001-01-01, 18446744073709551616]", `{"a":["007","1","2",null,"2001-01-01",18446744073709551616]}`},
	{"a.yaml", "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {<<: [*a, *b], x: 3}", `{"a":{"x":1,"y":1},"b":{"y":2,"z":2},"c":{"x":3,"y":1,"z":2}}`},
	{"a.yaml", "# note\n%YAML 1.2\n---\na: 1", `{"a":1}`},
	{"a.yaml", "%TAG !y! tag:yaml.org,2002:\n---\na: !y!str 1", `{"a":"1"}`},
	{"a.json", `{"a": [1, /* 2 */], "b": ",]",}`, `{"a":[1],"b":",]"}`},
	{"stdin", "{\n// \"old\": \"x\",\n\"a\": \"\\ud83d\\ude42\"}", `{"a":"🙂"}`},
	{"stdin", utf16LE("// note\n{\"a\": 1 /* b */}"), `{"a":1}`},
	{"stdin", `{"a": 1, b: http://c}`, `{"a":1,"b":"http://c"}`},
	{"a.yaml", `{"<<": 1, null: 2}`, `{"<<":1,"null":2}`},
}

func TestSyntax(t *testing.T) {
	for _, test := range readable {
		d, err := Parse(test.name, []byte(test.text))
		if err != nil || d.files[0].flaws != nil {
			t.Errorf("%q: %v %v", test.text, err, d)
			continue
		}
		if got, _ := jsonvisit.Append(nil, &d.files[0].root); string(got) != test.want {
			t.Errorf("%q:\n got %s\nwant %s", test.text, got, test.want)
		}
	}
}

func aliasBomb() string {
	text := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := range 30 {
		text += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
	}
	return text
}

func aliasTower() string {
	text := "a0: &a0 x\n"
	for i := range MaxDepth + 1 {
		text += fmt.Sprintf("a%d: &a%[1]d [*a%d]\n", i+1, i)
	}
	return text
}

var unreadable = []struct{ name, text, want string }{
	{"a.yaml", "a:\n  b: 1\n  b: 2\n", `a.yaml:3:3: /a: duplicate key "b" (first given on line 2)`},
	{"a.json", "{\"a\": {\"b\": 1,\n \"b\": 2}}", `a.json:2:2: /a: duplicate key "b" (first given on line 1)`},
	{"a.yaml", "a: 1\n---\nb: 2\n", "a.yaml:2:1: a second YAML document"},
	{"a.yaml", "a: &a [*a]", "a.yaml:1:8: this alias refers to a value that contains it"},
	{"a.yaml", "a: &a {<<: *a}", "contains it"},
	{"a.yaml", "a: *hunter2", "a.yaml:1:4: this alias has no anchor"},
	{"a.yaml", "a: !hunter2", "a.yaml:1:4: /a: unknown YAML tag"},
	{"a.yaml", "a: {<<: 1}", "<< takes a mapping"},
	{"a.json", "```json\n{}\n```", "a.json:1:1: this line is a Markdown fence"},
	{"a.yaml", "kin:\u00a01\n# note\nobjects: {}", "a.yaml:3:1: did not find expected <document start> (this line or the one before has a no-break space"},
	{"a.yaml", "a:\n\tb: 1", "a.yaml:2:1: this line is indented with a tab"},
	{"a.yaml", "a:\u00a01\nb: 1", "no-break space"},
	{"a.yaml", "[a]: 1", "a key must be a name"},
	{"a.yaml", "a: [1\nb: 2", "a.yaml:2:2: did not find expected ',' or ']' (while parsing a flow sequence that starts on line 1)"},
	{"a.yaml", "\"\\e[2J\": {a: 1, a: 1}", `/\x1b[2J: duplicate`},
	{"a.json", `{"a": 1 /* open`, "a.json:1:9: invalid JSON"},
	{"a.json", `{"a": "\`, "invalid JSON"},
	{"a.yaml", "a: 1\nb: caf\xe9\n", "a.yaml:2:7: this text is not UTF-8"},
	{"a.yaml", "```yaml\na: 1\n```\n", "a.yaml:1:1: this line is a Markdown fence"},
	{"a.json", `[,]`, "invalid JSON"},
	{"a.json", `[1,,]`, "invalid JSON"},
	{"stdin", "{\n// \"old\": \"x\",\n\"a\": b}", "stdin:3:6: invalid JSON"},
	{"a.yaml", utf16LE("a: 1") + "x", "half a character"},
	{"a.yaml", strings.Repeat("%TAG !a! b\u0085", 17) + "---", errTagLines.Error()},
	{"a.yaml", "%TAG !a! " + strings.Repeat("b", 200) + "\n---", errTagLines.Error()},
	{"a.yaml", aliasBomb(), errExpansion.Error()},
	{"a.yaml", aliasTower(), errDepth.Error()},
	{"a.yaml", strings.Repeat("[", 20000), errDepth.Error()},
	{"a.yaml", strings.Repeat("[", 300) + strings.Repeat("]", 300), errDepth.Error()},
	{"a.json", strings.Repeat("[", 20000), errDepth.Error()},
	{"a.json", strings.Repeat("[", 300) + strings.Repeat("]", 300), errDepth.Error()},
}

func TestBadSyntax(t *testing.T) {
	for _, test := range unreadable {
		d, err := Parse(test.name, []byte(test.text))
		if err == nil {
			err = d.files[0].flaws
		}
		if got := err.Error(); !strings.Contains(got, test.want) || strings.Contains(got, "hunter2") {
			t.Errorf("%q:\n got %s\nwant %s", brief(test.text), got, test.want)
		}
	}
	commas := bytes.Repeat([]byte("0,"), MaxValues+1)
	if _, err := Parse("a.yaml", append([]byte("["), commas...)); !errors.Is(err, errDense) {
		t.Errorf("too many values: %v", err)
	}
	if _, err := ParseRemote(Source{Text: []byte("$env: A"), Env: map[string][]byte{"A": commas}}); !errors.Is(err, errExpansion) {
		t.Errorf("too many values in a reference: %v", err)
	}
	if _, err := Parse("a.yaml", make([]byte, MaxSize+1)); err == nil || !strings.Contains(err.Error(), errSize.Error()) {
		t.Errorf("a document past the limit: %v", err)
	}
}

func TestReferences(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{"line": "\ufeffhush\r\n", "page": "a\nb\n", "raw": "\xff\n"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("KIN_TEST_SET", "7")
	bytesType, _ := visit.TypeOf(reflect.TypeFor[[]byte]())
	for _, test := range []struct {
		text       string
		t          *visit.Type
		want, sans string // sans is for a remote caller that sends the text alone
	}{
		{"$env: KIN_TEST_SET", nameType, "7", "environment variable KIN_TEST_SET is not set"},
		{"$env: KIN_TEST_UNSET", nameType, "environment variable KIN_TEST_UNSET is not set", "is not set"},
		{"$file: line", nameType, "hush", "the caller did not send it"},
		{"$file: page", nameType, "a\nb\n", "did not send"},
		{"$file: raw", bytesType, "/wo=", "did not send"},
		{"$file: raw", nameType, "raw is not UTF-8 text", "did not send"},
		{"$file: .", nameType, "cannot read .: not a regular file", "did not send"},
		{"{$env: A, or: b}", nameType, "$env must be the only key of its mapping, apart from default", "only key"},
	} {
		value := func(d *Document, err error) string {
			if err != nil {
				t.Fatal(err)
			}
			n, err := d.follow(&d.files[0].root, part{t: test.t})
			if err != nil {
				return err.Error()
			}
			return n.Text
		}
		local, err := Parse(filepath.Join(dir, "a.yaml"), []byte(test.text))
		if here, there := value(local, err), value(ParseRemote(local.Source())); here != test.want || there != test.want {
			t.Errorf("%s: got %q here and %q there, want %q", test.text, here, there, test.want)
		}
		if got := value(ParseRemote(Source{Dir: dir, Text: []byte(test.text)})); !strings.Contains(got, test.sans) {
			t.Errorf("%s without its values: got %q, want %q", test.text, got, test.sans)
		}
	}
}
