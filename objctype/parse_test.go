package objctype_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kin/kin/objctype"
)

func TestSyntaxErrors(t *testing.T) {
	typ := func(s string) error { _, err := objctype.Parse(s); return err }
	method := func(s string) error { _, err := objctype.ParseMethod(s); return err }
	property := func(s string) error { _, err := objctype.ParseProperty(s); return err }
	for _, tt := range []struct {
		parse    func(string) error
		in, want string
	}{
		{typ, "~", `byte 0: expected a type, found "~"`},
		{typ, "ii", `byte 1: expected the end, found "i"`},
		{typ, "r", `byte 1: expected a type, found the end`},
		{typ, "A", `byte 1: expected a type, found the end`},
		{typ, "j@", `byte 1: expected a numeric type, found "@"`},
		{typ, "[i]", `byte 1: expected an array's length, found "i"`},
		{typ, "[04i]", `byte 1: expected an array's length below 2^64 without leading zeros, found "0"`},
		{typ, "[18446744073709551616i]", `byte 1: expected an array's length below 2^64 without leading zeros, found "1"`},
		{typ, "[4i}", `byte 3: expected ']', found "}"`},
		{typ, "{}", `byte 1: expected a tag with balanced brackets, found "}"`},
		{typ, "{S)", `byte 2: expected '=' or '}', found ")"`},
		{typ, "{A<B<int>=i}", `byte 11: expected a tag with balanced brackets, found "}"`},
		{typ, "(U=iö", `byte 4: expected a type or ')', found "ö"`},
		{typ, `{S="a"ii}`, `byte 7: expected a field name or '}', found "i"`},
		{typ, `@"A<>"`, `byte 4: expected a protocol's name and '>', found ">"`},
		{typ, "@\"A\x1b\"", `byte 3: expected '"', found "\x1b"`},
		{typ, "@?<v@?", `byte 6: expected a type or '>', found the end`},
		{method, "", `byte 0: expected a type, found the end`},
		{method, "v16@0:", `byte 6: expected the argument's offset, found the end`},
		{method, "v@:8", `byte 3: expected a type, found "8"`},
		{method, "v9223372036854775808", `byte 1: expected the frame size below 2^63, found "9"`},
		{property, "i,N", `byte 0: expected 'T', found "i"`},
		{property, "Ti,", `byte 3: expected an attribute, found the end`},
		{property, "Ti,Nx", `byte 4: expected ',' or the end, found "x"`},
	} {
		if err := tt.parse(tt.in); fmt.Sprint(err) != "objctype: "+tt.want {
			t.Errorf("%q: got %v, want %s", tt.in, err, tt.want)
		}
	}
}

func TestTags(t *testing.T) {
	for _, tag := range []string{
		`Sep<'\''>`, `Sep<'\\'>`, `Sep<'"'>`, `Sep<'<'>`, `Sep<')'>`, `Sep<'\x00'>`, `Sep<L'='>`, `Two<'\n', '>'>`,
		`Less<&operator<>`, `More<&X::operator>=>`, `Fn<auto (int) -> int>`, `F<(lambda at /it's/a.mm:1:2)>`, `V<P{1, 2}>`,
	} {
		for _, format := range []string{"{%s=i}", "(%s=i)", "{%s}", "(%s)"} {
			s := fmt.Sprintf(format, tag)
			if typ, err := objctype.Parse(s); err != nil || typ.Tag() != tag {
				t.Errorf("%s: got %v, %v", s, typ, err)
			}
		}
	}
}

func TestClassOrFieldName(t *testing.T) {
	for encoding, want := range map[string][]string{
		`{S="a"@"b"i}`:       {"a @", "b i"},
		`{S="a"@"C""b"i}`:    {`a @"C"`, "b i"},
		`{S="a"@""{?="x"i}}`: {"a @", ` {?="x"i}`},
		`{S="a"^@"v""b"i}`:   {"a ^@", "v ", "b i"},
		`{S="a"[1@"C"]"b"i}`: {`a [1@"C"]`, "b i"},
		`{S=@"C"i}`:          {` @"C"`, " i"},
	} {
		var got []string
		for _, f := range objctype.MustParse(encoding).Fields() {
			got = append(got, f.Name+" "+f.Type.String())
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", encoding, got, want)
		}
	}
}

func TestFusedOffsets(t *testing.T) {
	for encoding, want := range map[string][]int64{
		"v32@0:4q816":           {0, 4, 8, 16},
		"v24@0:48":              {0, 4, 8},
		"v48@0:81632":           {0, 8, 16, 32},
		"v168@0:8{S=}16i13615":  {0, 8, 16, 13615}, // no split rises
		"v168@0:8{S=}16q136144": {0, 8, 16, 136, 144},
		"v24@?08":               {0, 8},
		"v32@0:8n16":            {0, 8, 16},
	} {
		m, err := objctype.ParseMethod(encoding)
		if err != nil {
			t.Fatalf("%s: %v", encoding, err)
		}
		var got []int64
		for _, arg := range m.Args {
			got = append(got, arg.Offset)
		}
		if !slices.Equal(got, want) || m.String() != encoding {
			t.Errorf("%s: got %v and %s, want %v", encoding, got, m, want)
		}
	}
}

func TestDepthLimit(t *testing.T) {
	for _, nest := range [][2]string{{"^", ""}, {"r^", ""}, {"[1", "]"}, {"{S=", "}"}, {"@?<", ">"}} {
		build := func(n int) string { return strings.Repeat(nest[0], n) + "i" + strings.Repeat(nest[1], n) }
		if _, _, err := objctype.Sizeof(build(objctype.MaxDepth), objctype.ARM64); err != nil {
			t.Errorf("%s at the limit: %v", nest[0], err)
		}
		for _, n := range []int{objctype.MaxDepth + 1, 1 << 20} {
			if _, _, err := objctype.Sizeof(build(n), objctype.ARM64); !strings.Contains(fmt.Sprint(err), "nested at most") {
				t.Errorf("%s %d deep: %v", nest[0], n, err)
			}
		}
	}
}

func TestLayoutErrors(t *testing.T) {
	for want, cases := range map[error]map[objctype.Target][]string{
		objctype.ErrNoLayout: {
			objctype.ARM64: {"", " ", "v", "?", "b3", "{S}", "{S=}", "A{S=i}", "[4]", `{S="v"}`, "[0{S}]", "j "},
			objctype.I386:  {"t"},
		},
		objctype.ErrOverflow: {
			objctype.ARM64: {"[18446744073709551615c]", "[4294967296[4294967296c]]", "{S=[9223372036854775807c]i}", "{S=i[9223372036854775803c]}"},
			objctype.ARMv7: {"[1073741824i]", "{S=[4294967295c]c}"},
		},
	} {
		for target, encodings := range cases {
			for _, s := range encodings {
				if size, _, err := objctype.Sizeof(s, target); !errors.Is(err, want) {
					t.Errorf("%q on %v: got %d, %v; want %v", s, target, size, err, want)
				}
			}
		}
	}
	m, _ := objctype.ParseMethod("v@:{A=[4294967290c]}")
	if _, err := m.WithOffsets(objctype.I386); !errors.Is(err, objctype.ErrOverflow) {
		t.Errorf("huge frame: %v", err)
	}
	if _, _, err := objctype.Sizeof("i", 0); err == nil {
		t.Error("the zero Target was accepted")
	}
}

func TestDecl(t *testing.T) {
	for encoding, want := range map[string]string{
		"r*":                      "const char *x",
		"rn^^i":                   "in const int **x",
		"^[2[3i]]":                "int (*x)[2][3]",
		"[2^[3*]]":                "char *(*x[2])[3]",
		"[4^?]":                   "void (*x[4])()",
		"A^i":                     "_Atomic(int *) x",
		"jf":                      "_Complex float x",
		`@"A<P><Q>"`:              "A<P, Q> *x",
		`^@"<P>"`:                 "id<P> *x",
		"@?":                      "id /* block */ x",
		`@?<v@?@"E"@?<i@?>>`:      "void (^x)(E *, int (^)(void))",
		"^{S=}":                   "struct S *x",
		"{S=b3b0b40}":             "struct S { unsigned int f0 : 3; unsigned int : 0; unsigned long long f2 : 40; } x",
		`{?=""(?="a"i)"v"}`:       "struct { union { int a; }; void /* not encoded */ v; } x",
		"{A={B=i}{B=i}{B=d}^{A}}": "struct A { struct B { int f0; } f0; struct B f1; struct B { double f0; } f2; struct A *f3; } x",
	} {
		if got := objctype.MustParse(encoding).Decl("x"); got != want {
			t.Errorf("%s:\n got %s\nwant %s", encoding, got, want)
		}
	}
	for _, tt := range [][3]string{
		{"Vv16@0:8", "reset", "(oneway void)reset"},
		{"B@:o^@i", "load:flags:", "(_Bool)load:(out id *)arg1 flags:(int)arg2"},
		{"v@:ii", "move", "(void)move:(int)arg1 :(int)arg2"},
		{"^[2i]12*0i8", "f", "int (*f(char *, int))[2]"},
	} {
		m, err := objctype.ParseMethod(tt[0])
		if err != nil || m.Decl(tt[1]) != tt[2] {
			t.Errorf("%s: got %s, %v; want %s", tt[0], m.Decl(tt[1]), err, tt[2])
		}
	}
}
