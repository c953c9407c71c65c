package visit_test

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/big"
	"net"
	"net/netip"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/kin/kin/internal/ref"
	"github.com/kin/kin/visit"
	"github.com/kin/kin/visit/jsonvisit"
)

type object struct{ name string }

func init() { ref.Is = func(t reflect.Type) bool { return t == reflect.TypeFor[*object]() } }

type policy int

func (policy) EnumValues() []string { return []string{"deny", "allow"} }

type rule struct {
	Match  string  `kin:"match,required"`
	Policy policy  `default:"allow"`
	Format *string `enum:"exact,glob"`
	Port   uint16  `range:"1.."`
	Key    int     `kin:"key,secret"`
}

type base struct{ MaxHTTPConns int8 }

type everything struct {
	base
	Rules  []rule
	ByID   map[int]*rule
	Pair   [2]float32
	Digest [2]byte
	Blob   []byte
	IP     net.IP
	Addr   netip.Addr
	At     time.Time
	Level  slog.Level
	Re     *regexp.Regexp
	Big    big.Int
	Extra  any
	Raw    visit.Node
	None   visit.Null
	Next   *everything
	Note   string `json:"remark,omitempty"`
	Skip   func() `json:"-"`
}

const everythingJSON = `{"max-http-conns":-128,"rules":[{"match":"a","policy":"deny","format":"glob"}],` +
	`"by-id":{"1":null,"2":{"match":"","policy":"allow","port":80}},"pair":[0.1,"NaN"],"digest":"AQI=","blob":"AA==",` +
	`"ip":"10.0.0.1","addr":"::1","at":"2020-01-02T03:04:05Z","level":"WARN","re":"a+","big":"123456789012345678901234567890",` +
	`"extra":{"a":[1,2.0,18446744073709551615,null]},"raw":{"z":1e999,"a":[]},"none":null}`

func typeOf[T any](t testing.TB) *visit.Type {
	t.Helper()
	typ, err := visit.TypeOf(reflect.TypeFor[T]())
	if err != nil {
		t.Fatal(err)
	}
	return typ
}

func TestRoundTripAndClone(t *testing.T) {
	var v everything
	if err := jsonvisit.Unmarshal([]byte(everythingJSON), &v); err != nil {
		t.Fatal(err)
	}
	typ, p := typeOf[everything](t), reflect.ValueOf(&v).Elem()
	for i, change := range []func(*everything){
		func(c *everything) { *c.Rules[0].Format = "exact" },
		func(c *everything) { c.ByID[2].Port++ },
		func(c *everything) { c.Blob[0]++ },
		func(c *everything) { c.IP[15]++ },
		func(c *everything) { c.Big.Bits()[0]++ },
		func(c *everything) { *c.Re = *regexp.MustCompile("b") },
		func(c *everything) { c.At = c.At.Add(1) },
		func(c *everything) { c.Extra.(map[string]any)["a"].([]any)[0] = 1.0 },
		func(c *everything) { c.Raw.Members[0].Name = "y" },
		func(c *everything) { c.Skip = func() {} },
	} {
		c := typ.Clone(p)
		if !typ.Equal(p, c) {
			t.Fatal("a clone differs")
		}
		if change(c.Addr().Interface().(*everything)); typ.Equal(p, c) {
			t.Errorf("change %d is shared or unseen", i)
		}
	}
	if out, err := jsonvisit.Marshal(v); string(out) != everythingJSON {
		t.Errorf("got %s, %v", out, err)
	}
	if typ.Flat() || !typ.HasSecret() || !typeOf[struct{ A [2]time.Time }](t).Flat() {
		t.Error("wrong traits")
	}
}

// A masked hides its content from MarshalText.
type masked struct{ b []byte }

func (m masked) MarshalText() ([]byte, error) { return []byte("***"), nil }
func (m *masked) UnmarshalText(b []byte) error {
	m.b = b
	return nil
}

func TestCloneKeepsWhatTextLoses(t *testing.T) {
	if c := typeOf[masked](t).Clone(reflect.ValueOf(masked{[]byte("x")})).Interface().(masked); string(c.b) != "x" {
		t.Errorf("got %q", c.b)
	}
}

// A tape is a positional format: the scalars in order, without names.
type tape struct {
	reading bool
	items   []any
}

func play[T any](t *tape, p *T) error {
	if t.reading {
		*p, t.items = t.items[0].(T), t.items[1:]
	} else {
		t.items = append(t.items, *p)
	}
	return nil
}

func (t *tape) Reading() bool                        { return t.reading }
func (t *tape) Bool(p *bool) error                   { return play(t, p) }
func (t *tape) Int(p *int64) error                   { return play(t, p) }
func (t *tape) Uint(p *uint64) error                 { return play(t, p) }
func (t *tape) Size(p *visit.Size) error             { return play(t, p) }
func (t *tape) Duration(p *time.Duration) error      { return play(t, p) }
func (t *tape) Float(p *float64) error               { return play(t, p) }
func (t *tape) String(p *string) error               { return play(t, p) }
func (t *tape) Bytes(p *[]byte) error                { return play(t, p) }
func (t *tape) Any(p *visit.Node) error              { return play(t, p) }
func (t *tape) Optional(p *bool) error               { return play(t, p) }
func (t *tape) Member(_ *visit.Field, p *bool) error { return play(t, p) }
func (t *tape) BeginList(p *int) error               { return play(t, p) }
func (t *tape) BeginMap(p *int) error                { return play(t, p) }
func (t *tape) Key(p *string) error                  { return play(t, p) }
func (*tape) Null() error                            { return nil }
func (*tape) BeginStruct(*visit.Type) error          { return nil }
func (*tape) EndStruct() error                       { return nil }
func (*tape) Item(int) error                         { return nil }
func (*tape) EndList() error                         { return nil }
func (*tape) EndMap() error                          { return nil }

func TestPositionalVisitor(t *testing.T) {
	var v, back everything
	var recording tape
	err := errors.Join(jsonvisit.Unmarshal([]byte(everythingJSON), &v), visit.Value(&recording, &v))
	recording.reading = true
	err = errors.Join(err, visit.Value(&recording, &back))
	if out, _ := jsonvisit.Marshal(back); err != nil || string(out) != everythingJSON || len(recording.items) > 0 {
		t.Errorf("got %s, %v", out, err)
	}
}

func TestRefusals(t *testing.T) {
	for in, want := range map[string]string{
		`{"max-http-conns":128}`:                    "max-http-conns: 128 is out of range: expected -128 to 127",
		`{"max-http-conns":1.0}`:                    "max-http-conns: expected an integer, got the number 1.0",
		`{"max-http-conns":"1"}`:                    `max-http-conns: expected an integer, got the string "1"`,
		`{"rules":[{"match":""},{}]}`:               "rules[1].match: required member is missing",
		`{"rules":[{"mach":""}]}`:                   `rules[0].mach: unknown member (did you mean "match"?)`,
		`{"rules":[{"match":"","policy":"Allow"}]}`: `rules[0].policy: expected one of deny, allow, got "Allow" (did you mean "allow"?)`,
		`{"rules":[{"match":"","format":null}]}`:    "rules[0].format: expected a string, got null",
		`{"rules":[{"match":"","format":"x"}]}`:     `rules[0].format: expected one of exact, glob, got "x"`,
		`{"rules":[{"match":"","port":0}]}`:         "rules[0].port: 0 is out of range: expected at least 1",
		`{"rules":[{"match":"","key":"hush"}]}`:     "rules[0].key: the secret value is not a valid int",
		`{"rules":["hush"]}`:                        "rules[0]: expected a map, got a string",
		`{"by-id":{"1":null,"01":null}}`:            "by-id.01: given twice",
		`{"pair":[1]}`:                              "pair: expected 2 items, got 1",
		`{"pair":[1,1e39]}`:                         "pair[1]: float32 cannot hold 1e+39",
		`{"pair":[1,16777217]}`:                     "pair[1]: float32 cannot hold 1.6777217e+07",
		`{"pair":[1,9007199254740993]}`:             `pair[1]: float64 cannot hold the integer "9007199254740993"`,
		`{"pair":[1,1e-999]}`:                       `pair[1]: "1e-999" is out of range for float64`,
		`{"digest":"AA=="}`:                         "digest: expected 2 bytes, got 1",
		`{"next":{"extra":[18446744073709551616]}}`: `next.extra: "18446744073709551616" does not fit in 64 bits`,
	} {
		if err := jsonvisit.Unmarshal([]byte(in), new(everything)); fmt.Sprint(err) != want {
			t.Errorf("%s:\n got %v\nwant %s", in, err, want)
		}
	}
}

func TestMergeLeavesTheOriginal(t *testing.T) {
	old := everything{Rules: []rule{{Match: "old"}}, Next: &everything{Note: "kept"}, ByID: map[int]*rule{1: nil}, Note: "kept"}
	merged := old
	if err := jsonvisit.Unmarshal([]byte(`{"rules":[{"match":"new"}],"next":{"level":"warn"},"by-id":{}}`), &merged); err != nil {
		t.Fatal(err)
	}
	if old.Rules[0].Match != "old" || old.Next.Level != 0 || len(old.ByID) != 1 {
		t.Errorf("the original changed: %+v", old)
	}
	if merged.Note != "kept" || merged.Next.Note != "kept" || merged.Next.Level != slog.LevelWarn || merged.Rules[0].Policy != 1 || len(merged.ByID) != 0 {
		t.Errorf("merged: %+v", merged)
	}
}

func TestSecretsAndRefs(t *testing.T) {
	v := struct {
		In any
		To *object
	}{rule{Key: 7}, &object{"x"}}
	if _, err := visit.NodeOf(v); err == nil || !strings.Contains(err.Error(), "reference") {
		t.Errorf("a reference without Ref: %v", err)
	}
	name := func(v visit.Visitor, p reflect.Value) error { return v.String(&p.Interface().(*object).name) }
	for _, secrets := range []bool{false, true} {
		var w visit.Writer
		out := visit.WithRefs(&w, name)
		if secrets {
			out = visit.WithSecrets(out)
		}
		err := visit.Value(out, &v)
		if n := w.Node(); err != nil || n.Get("to").Text != "x" || (n.Get("in").Get("key") != nil) != secrets {
			t.Errorf("secrets %v: %+v, %v", secrets, n, err)
		}
	}
	key := typeOf[rule](t).Field("key")
	if err := key.Visit(new(visit.Writer), reflect.ValueOf(7)); !errors.Is(err, visit.ErrSecret) {
		t.Error(err)
	}
}

func TestCycles(t *testing.T) {
	loop := &everything{}
	loop.Next, loop.Extra = loop, loop
	var self any
	self = &self
	list := []any{nil, nil}
	list[0], list[1] = list, list
	typ := typeOf[any](t)
	for i, v := range []any{loop, self, list} {
		if _, err := visit.NodeOf(v); !errors.Is(err, visit.ErrDepth) {
			t.Errorf("%d: %v", i, err)
		}
		if p := reflect.ValueOf(&v).Elem(); !typ.Equal(p, typ.Clone(p)) {
			t.Errorf("%d: a clone differs", i)
		}
	}
}

func fromText[T any](s string) string {
	var v T
	if err := visit.Value(visit.Text(s), &v); err != nil {
		return "refused"
	}
	return fmt.Sprint(v)
}

func TestText(t *testing.T) {
	for _, c := range []struct {
		read  func(string) string
		pairs []string
	}{
		{fromText[bool], []string{"On", "true", " no ", "false", "1", "refused"}},
		{fromText[int64], []string{"010", "10", "-0x10", "-16", "1_000", "1000", "0_9", "9", "0", "0", "--1", "refused", "1.0", "refused", "", "refused",
			"-9223372036854775808", "-9223372036854775808", "9223372036854775808", "refused"}},
		{fromText[uint8], []string{"255", "255", "256", "refused", "-1", "refused"}},
		{fromText[visit.Size], []string{"64M", "64M", "64 MiB", "64M", "1kB", "1000", "1.5g", "1536M", "0.3M", "314573", "1EB", "976562500000000K",
			"18446744073709551615", "18446744073709551615", "16E", "refused", "1,5M", "refused", "0.5B", "refused", "-1", "refused", "M", "refused"}},
		{fromText[time.Duration], []string{"1.5s", "1.5s", "0", "0s", "5", "refused"}},
		{fromText[string], []string{" a, b ", " a, b "}},
		{fromText[[]int], []string{"1, 2", "[1 2]", "", "[]", "1,,2", "refused"}},
		{fromText[map[string]visit.Size], []string{"a=1K, b=2MiB", "map[a:1K b:2M]", "a", "refused"}},
	} {
		for i := 0; i < len(c.pairs); i += 2 {
			if got := c.read(c.pairs[i]); got != c.pairs[i+1] {
				t.Errorf("%q: got %s, want %s", c.pairs[i], got, c.pairs[i+1])
			}
		}
	}
}

func TestBadTagsAndTypes(t *testing.T) {
	type endless *endless
	for _, c := range []struct {
		tag  reflect.StructTag
		v    any
		want string
	}{
		{`kin:"x,requried"`, 0, `did you mean "required"`},
		{`kin:x`, 0, "malformed"},
		{`default:"x"`, 0, "default: expected an integer"},
		{`default:"0" range:"1.."`, 0, "out of range"},
		{`range:"2..1"`, 0, "empty"},
		{`range:"1-2"`, 0, "MIN..MAX"},
		{`range:"1..2"`, "", "needs a number"},
		{`enum:"a"`, 0, "needs a string"},
		{`default:"1"`, nil, "only to values"},
		{``, struct{ C chan int }{}, "chan int cannot"},
		{``, os.File{}, "embedded pointer"},
		{``, object{}, "no exported fields"},
		{``, map[float64]int{}, "keys must be"},
		{``, endless(nil), "itself"},
	} {
		if _, err := visit.ParseField(c.tag, reflect.TypeOf(c.v)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s %T: got %v, want %s", c.tag, c.v, err, c.want)
		}
	}
}

func TestCheck(t *testing.T) {
	for _, c := range []struct {
		tag  reflect.StructTag
		v    any
		want string
	}{
		{`range:"4K..1G"`, visit.Size(4096), "<nil>"},
		{`range:"4K..1G"`, []visit.Size{4096, 2 << 30}, "[1]: 2G is out of range: expected 4K to 1G"},
		{`range:"..1"`, math.NaN(), "NaN is out of range: expected at most 1"},
		{`kin:",secret" enum:"a"`, "hush", "the secret value is not a valid string"},
		{``, map[string]rule{"a": {}, "b c": {Policy: 2}}, `"b c".policy: 2 is not a value of policy`},
	} {
		f, err := visit.ParseField(c.tag, reflect.TypeOf(c.v))
		if err == nil {
			err = f.Check(reflect.ValueOf(c.v))
		}
		if fmt.Sprint(err) != c.want {
			t.Errorf("%s: got %v, want %s", c.tag, err, c.want)
		}
	}
}

func TestRandomValuesSurviveJSON(t *testing.T) {
	type inner struct {
		U uint64
		F float32
		D time.Duration
	}
	type outer struct {
		I int64
		S string
		Z visit.Size
		F float64
		B []byte
		L []*inner
		M map[int8][]inner
	}
	typ := typeOf[outer](t)
	gen := rapid.Make[outer]()
	for seed := range 200 {
		v, back := gen.Example(seed), outer{}
		data, err := jsonvisit.Marshal(v)
		if err == nil {
			err = jsonvisit.Unmarshal(data, &back)
		}
		if err != nil || !typ.Equal(reflect.ValueOf(v), reflect.ValueOf(back)) {
			t.Fatalf("%s came back as %+v: %v", data, back, err)
		}
	}
}

func FuzzText(f *testing.F) {
	for _, s := range []string{"1.5M", "0x10", "a=1,b.c=2", "rules.0.match=a,,b,rules.0.port=010", "by-id.0=1", "x,a.1=1"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		if size := fromText[visit.Size](s); size != "refused" && fromText[visit.Size](size) != size {
			t.Errorf("size %s does not read back", size)
		}
		fromText[everything](s)
		if n, err := visit.ParseKeyValue(s, "type"); err == nil {
			r := visit.NewReader(&n)
			r.All = true
			all, first := visit.Value(r, new(everything)), visit.Value(visit.NewReader(&n), new(everything))
			if (all == nil) != (first == nil) {
				t.Errorf("all errors: %v; the first: %v", all, first)
			}
		}
	})
}

func BenchmarkParseField(b *testing.B) {
	for b.Loop() {
		visit.ParseField(`kin:"x"`, reflect.TypeFor[int]())
	}
}

func ExampleParseKeyValue() {
	var disk struct {
		Driver string
		Size   visit.Size
		Limits struct{ IOPS int }
	}
	n, _ := visit.ParseKeyValue("ram,size=1.5M,limits.iops=0x10", "driver")
	err := visit.Value(visit.NewReader(&n), &disk)
	fmt.Println(disk, err)
	// Output: {ram 1536K {16}} <nil>
}

func TestRangeIsThatOfTheType(t *testing.T) {
	for want, err := range map[string]error{
		"expected 0 to 4294967295": visit.Value(visit.Text("-1"), new(uint32)),
		"expected -128 to 127":     visit.Value(visit.Text("99999999999999999999"), new(int8)),
	} {
		if err == nil || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
