// Package schema checks that an independent validator, given kin's JSON Schema,
// accepts the same documents as kin does.
package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
	_ "github.com/kin/kin/examples/gateway/classes"
	"github.com/kin/kin/visit"
)

type Colour int

func (Colour) EnumValues() []string { return []string{"red", "green"} }

type Rule struct {
	Name   string `kin:",required"`
	Weight *uint8
	Secret string `kin:",secret"`
	More   []Rule
}

type Base struct{ kin.Object }

type Leaf struct {
	Base
	N int8 `kin:"n,required"`
}

type Everything struct {
	Base
	Bool     bool                `kin:"bool"`
	Int      int64               `kin:"int"`
	Uint     kin.Var[uint64]     `kin:"uint"`
	Small    int16               `kin:"small" range:"-1..300" default:"1"`
	Float    float32             `kin:"float"`
	Ratio    float64             `kin:"ratio" range:"0..1.5"`
	Text     string              `kin:"text"`
	Choice   string              `kin:"choice" enum:"red,blue"`
	Colour   Colour              `kin:"colour"`
	Size     visit.Size          `kin:"size"`
	Wait     time.Duration       `kin:"wait"`
	Mode     fs.FileMode         `kin:"mode"`
	Bytes    []byte              `kin:"bytes"`
	Maybe    *int32              `kin:"maybe"`
	Ports    []uint16            `kin:"ports" range:"1.."`
	Pair     [2]bool             `kin:"pair"`
	Map      map[string]uint8    `kin:"map"`
	Shades   map[Colour]bool     `kin:"shades"`
	Rule     Rule                `kin:"rule"`
	Any      any                 `kin:"any"`
	Password string              `kin:"password,secret"`
	Shown    kin.Var[int]        `kin:"shown,readonly"`
	Part     Leaf                `kin:"part"`
	Link     kin.Link[*Base]     `kin:"link"`
	Links    kin.Links[*Leaf]    `kin:"links"`
	Child    kin.Child[*Leaf]    `kin:"child"`
	Children kin.Children[*Base] `kin:"children"`
}

func init() {
	kin.Define("base", func(c *kin.Def[Base]) { c.Abstract(); c.UserCreatable() })
	kin.Define("leaf", func(c *kin.Def[Leaf]) { c.Variant("twig", func(c *kin.Def[Leaf]) { c.Default("n", "1") }) })
	kin.Define[Everything]("everything", nil)
}

// samples has good values for each key. Any of them is a doubtful one for any other key.
var samples = map[string][]string{
	"bool": {`true`, `"on"`}, "mode": {`384`, `"0600"`}, "int": {`-9223372036854775808`, `9223372036854775807`}, "uint": {`0`, `18446744073709551615`},
	"small": {`-1`, `300`, `200.0`, `1e+02`}, "float": {`1.5`, `"NaN"`, `-3e30`}, "ratio": {`0`, `1.5`}, "text": {`""`, `"1.10"`, `404`},
	"choice": {`"blue"`}, "colour": {`"green"`}, "size": {`"64M"`, `"1.5 GiB"`, `"64MB"`, `4096`, `"0x10"`},
	"wait": {`"1h2.5s"`, `"7d1h"`, `0`}, "bytes": {`"aGk="`}, "maybe": {`null`, `7`}, "ports": {`[1, 65535]`, `null`}, "pair": {`[true, false]`},
	"map": {`{"a": 255}`, `{}`}, "shades": {`{"red": true}`}, "any": {`[{"a": null}]`}, "password": {`{"$keep": true}`, `"x"`},
	"rule": {`{"name": "a", "weight": 1, "more": [{"name": "b", "secret": {"$keep": true}}]}`}, "part": {`{}`, `{"n": 1}`},
	"link": {`"/objects/target"`, `{"type": "leaf", "n": 1}`, `null`}, "links": {`["/objects/target", {"id": "a", "n": 1}, {"type": "twig"}]`},
	"child": {`{"n": -128}`}, "children": {`[{"id": 1, "type": "everything", "bool": true}]`, `[]`},
}

var doubtful = []string{`9223372036854775808`, `18446744073709551616`, `-9223372036854775809`, `301`, `-2`, `1.6`, `3.5e38`, `"red"`, `"1,5M"`, `"0.5B"`,
	`"1h1d"`, `"maybe"`, `"aGk"`, `[0]`, `[true]`, `{"a": 256}`, `{"blue": true}`, `{"name": "a", "weight": null}`, `{"weight": 1}`, `{"n": 128}`, `{"type": "base"}`,
	`{"type": "leaf"}`, `{"type": "respond"}`, `{"type": "twig", "id": "a"}`, `[{"type": "twig", "id": "a/b"}]`, `{"$env": "A", "b": 1}`, `{"$keep": false}`, `[{"$file": 1}]`}

// expressible leaves out what no schema can tell: where a link leads, and
// whether an integer would be rounded in a float or in a value of any type.
func expressible(p *config.Problem) bool {
	message := p.Err.Error()
	return !errors.Is(p, kin.ErrNoObject) && !strings.Contains(message, "cannot hold the integer") && !strings.Contains(message, "does not fit in 64 bits")
}

func TestValidatorAgrees(t *testing.T) {
	text, err := config.Schema()
	if err != nil {
		t.Fatal(err)
	}
	parsed, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	compiler.AddResource("kin.json", parsed)
	schema, err := compiler.Compile("kin.json")
	if err != nil {
		t.Fatal(err)
	}
	verdicts := map[bool]int{}
	compare := func(text []byte) {
		t.Helper()
		value, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		doc, ours := config.Parse("t.json", text)
		if ours == nil {
			ours = config.Check(t.Context(), doc, config.Options{})
		}
		if problems, ok := ours.(config.Problems); ok && !slices.ContainsFunc(problems, expressible) {
			return
		}
		theirs := schema.Validate(value)
		if verdicts[ours == nil]++; (ours == nil) != (theirs == nil) {
			t.Errorf("%s\nkin: %v\nvalidator: %.300v", text, ours, theirs)
		}
	}
	document := func(keys map[string]string) []byte {
		object := map[string]json.RawMessage{"type": []byte(`"everything"`)}
		for key, value := range keys {
			object[key] = []byte(value)
		}
		text, _ := json.Marshal(object)
		return []byte(`{"kin": 1, "objects": {"target": {"type": "twig"}, "o": ` + string(text) + `}}`)
	}

	t.Setenv("KIN_TEST_NUMBER", "1")
	for _, text := range []string{`{}`, `null`, `[]`, `{"objects": {}}`, `{"kin": 2}`, `{"kin": "1"}`, `{"kin": 1, "x-a": 1, "$schema": "s", "objects": null}`,
		`{"kin": 1, "other": 1}`, `{"kin": 1, "objects": {"a/b": {"type": "twig"}}}`, `{"kin": 1, "objects": {"a": {}}}`,
		`{"kin": 1, "objects": {"a": {"type": "leaf", "n": {"$env": "KIN_TEST_NUMBER"}}}}`,
		`{"kin": 1, "objects": {"l": {"type": "http-listener", "addr": ":80", "handler": {"type": "router", "routes": [{"id": "a", "prefix": "/", "handler": {"type": "respond"}}]}}}}`,
		`{"kin": 1, "objects": {"l": {"type": "http-listener", "addr": ":80", "handler": null}}}`,
		`{"kin": 1, "objects": {"a": {"type": "leaf", "n": {"$env": "KIN_TEST_UNSET", "default": 1}}}}`,
		`{"kin": 1, "objects": {"a": {"type": "leaf", "n": {"$expand": "${KIN_TEST_NUMBER}"}}}}`,
	} {
		compare([]byte(text))
	}
	keys := slices.Sorted(maps.Keys(samples))
	values := slices.Concat(append(slices.Collect(maps.Values(samples)), doubtful)...)
	slices.Sort(values)
	for _, key := range append(keys, "shown", "unknown", "id", "type") {
		for _, value := range values {
			compare(document(map[string]string{key: value}))
		}
	}
	r := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		object := map[string]string{}
		for range r.IntN(8) {
			key := keys[r.IntN(len(keys))]
			if object[key] = samples[key][r.IntN(len(samples[key]))]; r.IntN(10) == 0 {
				object[key] = values[r.IntN(len(values))]
			}
		}
		compare(document(object))
	}
	if t.Logf("accepted %d, refused %d", verdicts[true], verdicts[false]); min(verdicts[true], verdicts[false]) < 1000 {
		t.Error("too few of one verdict")
	}
}
