package jsonvisit_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kin/kin/visit"
	"github.com/kin/kin/visit/jsonvisit"
)

func Example() {
	var cache struct {
		Limit visit.Size    `kin:"limit" default:"64M"`
		TTL   time.Duration `kin:"ttl,required" range:"1s.."`
		Token string        `kin:"token,secret"`
	}
	fmt.Println(jsonvisit.Unmarshal([]byte(`{"tll": "1m"}`), &cache))
	fmt.Println(jsonvisit.Unmarshal([]byte(`{"ttl": "90s", "token": "hush"}`), &cache))
	out, _ := jsonvisit.Marshal(cache)
	fmt.Println(string(out))
	// Output:
	// tll: unknown member (did you mean "ttl"?)
	// <nil>
	// {"limit":67108864,"ttl":"1m30s"}
}

var refused = map[string]string{
	``:                   "1:1 invalid JSON: unexpected end of input",
	`{"a":1,"a":2}`:      `1:8 invalid JSON: a member is given twice`,
	"{\r\n \"é\": tru }": "2:10 invalid JSON: invalid character",
	`[1,]`:               "1:3 invalid JSON: invalid character",
	`1 2`:                "1:3 invalid JSON: more follows",
	`{},`:                "1:3 invalid JSON: more follows",
	`"\ud800"`:           "1:2 invalid JSON",
	"\"\xff\"":           "1:2 invalid JSON",
}

func TestRefused(t *testing.T) {
	for in, want := range refused {
		_, err := jsonvisit.Parse([]byte(in))
		e, ok := errors.AsType[*visit.Error](err)
		if !ok || !strings.HasPrefix(fmt.Sprintf("%d:%d %v", e.Line, e.Column, e), want) {
			t.Errorf("%q: got %#v (%v), want %s", in, e, err, want)
		}
	}
	for depth, want := range map[int]error{visit.MaxDepth: nil, visit.MaxDepth + 1: visit.ErrDepth} {
		if _, err := jsonvisit.Parse([]byte(strings.Repeat("[", depth) + strings.Repeat("]", depth))); !errors.Is(err, want) {
			t.Errorf("depth %d: %v", depth, err)
		}
	}
}

func TestAllErrorsHavePositions(t *testing.T) {
	n, err := jsonvisit.ParseFile([]byte("\ufeff{\n \"size\": \"2M\",\n \"ports\": [1, \"x\",\n  70000],\n \"nmae\": 1}"))
	if err != nil {
		t.Fatal(err)
	}
	var v struct {
		Name  string `kin:",required"`
		Size  visit.Size
		Ports []uint16
	}
	r := visit.NewReader(&n)
	r.All = true
	var got []string
	for _, e := range visit.Errors(visit.Value(r, &v)) {
		got = append(got, fmt.Sprintf("%d:%d %s", e.Line, e.Column, e.Path))
	}
	if want := "[3:15 ports[1] 4:3 ports[2] 5:2 nmae 1:1 name]"; fmt.Sprint(got) != want || v.Size != 2<<20 {
		t.Errorf("got %v and size %v, want %s", got, v.Size, want)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(`{"a":[1,-2.5e3,18446744073709551616,true,null],"\ud83d\ude00":{}}`)
	for in := range refused {
		f.Add(in)
	}
	f.Fuzz(func(t *testing.T, in string) {
		n, err := jsonvisit.Parse([]byte(in))
		if err != nil {
			return
		}
		if !json.Valid([]byte(in)) {
			t.Fatal("accepted invalid JSON")
		}
		out, err := jsonvisit.Append(nil, &n)
		if again, err2 := jsonvisit.ParseFile(out); err != nil || err2 != nil || !again.Equal(n) {
			t.Fatalf("came back as %s: %v, %v", out, err, err2)
		}
	})
}
