package qomtext

import (
	"testing"

	"github.com/kin/kin/visit"
	"github.com/kin/kin/visit/jsonvisit"
)

var cases = []struct{ label, text, want string }{
	{"bool", "on", "true"},
	{"bool", "maybe", ""},
	{"size", "2M", "2097152"},
	{"int", "2M", "2097152"},
	{"int", "[0,1]", "[0,1]"},
	{"int32", "-0x10", "-16"},
	{"int", "1.5", ""},
	{"uint64_t", "18446744073709551615", "18446744073709551615"},
	{"uint64", "18446744073709551616", ""},
	{"number", "1.5", "1.5"},
	{"str", "32", `"32"`},
	{"string", "[a", `"[a"`},
	{"OnOffAuto", "on", `"on"`},
	{"interface", "1", `"1"`},
	{"ThrottleLimits", `{"bps-total": 1}`, `{"bps-total":1}`},
	{"ThrottleLimits", `{`, ""},
}

func TestParse(t *testing.T) {
	for _, c := range cases {
		var got []byte
		n, err := Parse(c.label, c.text)
		if err == nil {
			got, _ = jsonvisit.Append(nil, &n)
		}
		if string(got) != c.want {
			t.Errorf("Parse(%q, %q) = %s, %v; want %s", c.label, c.text, got, err, c.want)
		}
	}
}

func TestConvertMembers(t *testing.T) {
	n, err := visit.ParseKeyValue("a.0=010,b=on,c=x", "")
	if err == nil {
		n, err = Convert("Struct", n)
	}
	if got, _ := jsonvisit.Append(nil, &n); string(got) != `{"a":[8],"b":true,"c":"x"}` {
		t.Errorf("got %s, %v", got, err)
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range cases {
		f.Add(c.label, c.text)
	}
	f.Fuzz(func(t *testing.T, label, text string) {
		if n, err := Parse(label, text); err == nil && n.Kind == visit.NodeText {
			t.Errorf("Parse(%q, %q) left the text without a type", label, text)
		}
	})
}
