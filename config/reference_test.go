package config_test

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
	"github.com/kin/kin/visit"
)

type Settings struct {
	kin.Object
	Name   string            `kin:"name,required"`
	Text   string            `kin:"text"`
	Count  int64             `kin:"count"`
	Size   visit.Size        `kin:"size"`
	Ratio  float64           `kin:"ratio"`
	On     bool              `kin:"on"`
	Wait   time.Duration     `kin:"wait"`
	Mode   fs.FileMode       `kin:"mode"`
	Hosts  []string          `kin:"hosts"`
	Query  map[string]string `kin:"query"`
	Login  Account           `kin:"login"`
	Key    []byte            `kin:"key,secret"`
	Pass   string            `kin:"pass,secret"`
	Tokens map[string]string `kin:"tokens,secret"`
	Any    kin.Var[any]      `kin:"any"`
	Next   kin.Link[*Part]   `kin:"next"`
}

func init() { kin.Define("settings", func(c *kin.Def[Settings]) { c.UserCreatable() }) }

func TestValues(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFiles(t, "empty", "", "newline", "\r\n", "wide", "\xff\xfeh\x00i\x00\r\x00\n\x00", "folder/x", "")
	for name, value := range map[string]string{
		"EMPTY": "", "HOST": "h", "JSON": ` ["a:1", 2]`, "BAD": `["hunter2",`, "V6": "[::1]:1, [::2]:2", "LOGIN": `{"user": "u"}`, "MANY": "1e+06",
	} {
		t.Setenv("T_"+name, value)
	}
	// Each gives the value that the key gets, or after "!" a part of the error.
	for _, test := range [][2]string{
		{`text: {$env: T_UNSET, default: d}`, "d"},
		{`text: {$env: T_EMPTY, default: d}`, "d"},
		{`text: {$env: T_HOST, default: d}`, "h"},
		{`text: {$env: T_EMPTY}`, ""},
		{`text: {$file: missing, default: {$env: T_UNSET, default: {$env: T_HOST}}}`, "h"},
		{`text: {$file: folder, default: d}`, "!cannot read folder: not a regular file"},
		{`text: {$file: wide}`, "hi"},
		{`on: {$env: T_UNSET, default: yes}`, "true"},
		{`count: {$env: T_UNSET, default: x}`, "!expected an integer"},
		{`hosts: {$env: T_UNSET, default: [404, {$env: T_HOST}]}`, "[404 h]"},
		{`next: {$env: T_UNSET, default: null}`, "<nil>"},
		{`name: {$env: T_EMPTY}`, "!environment variable T_EMPTY is empty"},
		{`name: {$env: T_EMPTY, default: ""}`, ""},
		{`login: {user: {$file: empty}}`, "!empty is empty"},
		{`key: {$file: empty}`, "!empty is empty"},
		{`key: {$file: newline}`, "!newline is empty"},
		{`pass: {$file: newline}`, "!newline is empty"},
		{`pass: {$file: newline, default: ""}`, ""},
		{`pass: {$env: T_UNSET, default: hunter2}`, "hunter2"},
		{`pass: {$env: T_HOST, default: hunter2}`, "h"},
		{`login: {$env: T_UNSET, default: {user: u, password: hunter2}}`, "{u hunter2}"},

		{`text: {$expand: "http://${T_HOST}:${T_UNSET:-80}/$${T_HOST}${T_EMPTY}${T_EMPTY:-$$}"}`, "http://h:80/${T_HOST}$"},
		{`text: {$expand: plain}`, "plain"},
		{`count: {$expand: "${T_UNSET:-1}0"}`, "10"},
		{`text: {$expand: "${T_UNSET}"}`, "!T_UNSET is not set"},
		{`text: {$expand: "$hunter2"}`, "!write $$ for the sign itself"},
		{`text: {$expand: "${T_UNSET:-${T_HOST}}"}`, "!do not nest"},
		{`pass: {$expand: "hunter2@${T_HOST}"}`, "hunter2@h"},
		{`pass: {$expand: "Bearer ${T_EMPTY}"}`, "!T_EMPTY is empty"},
		{`text: "${T_HOST}"`, "${T_HOST}"},
		{`query: {$expand: Orders}`, "map[$expand:Orders]"},
		{`query: {$$expand: "${T_HOST}"}`, "map[$expand:${T_HOST}]"},
		{`query: {$merge: "true"}`, "map[$merge:true]"},

		{`hosts: {$env: T_JSON}`, "[a:1 2]"},
		{`hosts: {$env: T_V6}`, "[[::1]:1 [::2]:2]"},
		{`hosts: {$env: T_BAD}`, "!T_BAD starts like JSON, but is invalid"},
		{`text: {$env: T_LOGIN}`, `{"user": "u"}`},
		{`login: {$env: T_LOGIN}`, "{u }"},
		{`any: {$env: T_LOGIN}`, "map[user:u]"},

		{`count: 200.0`, "200"},
		{`count: {$env: T_MANY}`, "1000000"},
		{`count: -9.007199254740993e15`, "-9007199254740993"},
		{`count: 1.5`, "!expected an integer"},
		{`count: 1.00000000000000000001`, "!expected an integer"},
		{`count: 1e19`, "!out of range"},
		{`count: 1e-999999999`, "!expected an integer"},
		{`count: "200"`, "!expected an integer"},
		{`size: 1.048576e+06`, "1M"},
		{`ratio: -.inf`, "-Inf"},
		{`wait: 7d`, "168h0m0s"},
		{`wait: "-1.5d30m"`, "-36h30m0s"},
		{`wait: 200000d`, "!expected a duration"},
		{`mode: 0600`, "-rw-------"},
		{`mode: "0640"`, "-rw-r-----"},
		{`mode: 644`, "-rw-r--r--"},
		{`mode: 384`, "-rw-------"},
		{`mode: 0680`, "!in octal"},
		{`mode: 400`, "!write 0400 for octal"},
		{`mode: "400"`, "-r--------"},
		{`mode: {$expand: "400"}`, "!write 0400 for octal"},

		{`pass:hunter2`, `!has no key of this name (did you mean "pass"?)`},
		{`pass: a,hunter2`, "!has no key of this name"},
		{`pass: a,hunter2,hunter2`, "!duplicate key (first given on line 3)"},
		{`login: {user: u, password:hunter2}`, `!login: key 2: unknown member (did you mean "password"?)`},
		{`tokens: {hunter2: a, hunter2: b}`, "!duplicate key (first"},
		{`tokens: {hunter2: !x a}`, "!unknown YAML tag"},
	} {
		t.Run(test[0], func(t *testing.T) {
			keys, w := test[0], newWorld(t, config.Options{})
			key, _, _ := strings.Cut(keys, ":")
			if key != "name" {
				keys = "name: n, " + keys
			}
			doc := document(t, "a: {type: settings, "+keys+"}")
			if want, refused := strings.CutPrefix(test[1], "!"); refused {
				if got := fmt.Sprint(config.Check(t.Context(), doc, config.Options{})); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
					t.Errorf("got %s\nwant %s", got, want)
				}
				return
			}
			if shown := w.applyDocument(doc) + w.dump(config.YAML); strings.Contains(shown, "hunter2") {
				t.Errorf("the secret is in %s", shown)
			}
			o, err := kin.Resolve(w.root, "/objects/a")
			w.must(err)
			value, err := kin.Get[any](o, key)
			w.must(err)
			w.expect(fmt.Sprint(value), test[1])
		})
	}
}

func TestDumpKeepsReferences(t *testing.T) {
	w := newWorld(t, config.Options{})
	w.apply(`a: {type: settings, name: {$expand: "${T_UNSET:-n}"}, count: {$env: T_UNSET, default: 0x10}}`)
	w.expect(w.dump(config.YAML), `kin: 1
objects:
  a:
    type: settings
    name: {$expand: '${T_UNSET:-n}'}
    count: {$env: T_UNSET, default: 16}
`)
}

func TestSecretInsideInterface(t *testing.T) {
	login := Account{"bob", "hunter2"}
	for _, value := range []any{login, &login, []any{1, login}, map[string]any{"k": []Account{login}}} {
		w, doc := newWorld(t, config.Options{}), document(t, "a: {type: settings, name: n}")
		w.applyDocument(doc)
		o, _ := kin.Resolve(w.root, "/objects/a")
		w.must(kin.Set(o, "any", value))
		plan, err := w.Apply(t.Context(), doc)
		w.must(err)
		dump, err := config.Parse("dump", []byte(w.dump(config.YAML)))
		w.must(err)
		w.must(config.Check(t.Context(), dump, config.Options{}))
		shown := plan.String() + w.applyDocument(dump) + w.dump(config.JSON) + w.apply("a: {type: settings, name: n, any: 1}")
		if strings.Contains(shown, "hunter2") || !strings.Contains(shown, `any: {"$keep":true} -> 1`) {
			t.Errorf("%T:\n%s", value, shown)
		}
	}
}

func TestHints(t *testing.T) {
	doc := document(t, `a: {type: part, label: "${HOST}", token: {$expand: "${HOST:-a}"}, mode: "${} $HOST"}`)
	if hints := doc.Hints(); len(hints) != 1 || !strings.HasPrefix(hints[0].Error(), "t.yaml:3:26: /objects/a: ${...} stays as it is") {
		t.Errorf("got %v", hints)
	}
}
