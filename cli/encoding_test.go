package cli

import (
	"bytes"
	"encoding/json"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestEncodingCorpus(t *testing.T) {
	input, err := os.ReadFile("../objctype/testdata/cases.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	var output bytes.Buffer
	cmd := newEncodingCommand()
	cmd.SetArgs([]string{"--jsonl"})
	cmd.SetIn(bytes.NewReader(input))
	cmd.SetOut(&output)
	if err := cmd.Execute(); err != nil {
		t.Fatal(err)
	}
	cases, answers := slices.Collect(bytes.Lines(input)), slices.Collect(strings.Lines(output.String()))
	if len(cases) != 600 || len(answers) != len(cases) {
		t.Fatalf("%d answers to %d cases", len(answers), len(cases))
	}
	for i, line := range cases {
		var c struct {
			Kind, Encoding string
			Want           map[string]any
		}
		var got map[string]any
		if json.Unmarshal(line, &c) != nil || json.Unmarshal([]byte(answers[i]), &got) != nil {
			t.Fatalf("line %d is not JSON", i+1)
		}
		if c.Want["error"] == true {
			if got["error"] == nil {
				t.Errorf("line %d: %q was accepted", i+1, c.Encoding)
			}
			continue
		}
		c.Want["text"] = c.Encoding
		for key, want := range c.Want {
			if !reflect.DeepEqual(got[key], want) {
				t.Errorf("line %d: %s: %s is %v, want %v", i+1, c.Encoding, key, got[key], want)
			}
		}
		if kind := encodingKind(c.Encoding); kind != c.Kind {
			t.Errorf("line %d: the %s %s is taken for a %s", i+1, c.Kind, c.Encoding, kind)
		}
	}
}
