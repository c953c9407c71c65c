package objctype_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/kin/kin/objctype"
)

// A corpusCase is a line of testdata/cases.jsonl. The tests of "kin encoding
// --jsonl" compare every wanted key; these use the cases for what that command
// does not show.
type corpusCase struct {
	Kind, Target, Encoding string
	Want                   struct {
		Error       bool
		Size, Align int64
		Offsets     []int64
	}
}

func corpus(t testing.TB) []corpusCase {
	data, err := os.ReadFile("testdata/cases.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	var cases []corpusCase
	for line := range strings.Lines(string(data)) {
		var c corpusCase
		if err := json.Unmarshal([]byte(line), &c); err != nil {
			t.Fatal(err)
		}
		cases = append(cases, c)
	}
	return cases
}

func (c corpusCase) target() objctype.Target {
	target, _ := objctype.ParseTarget(c.Target)
	return target
}

func TestCorpusLayout(t *testing.T) {
	for _, c := range corpus(t) {
		if c.Kind != "type" || c.Want.Align == 0 {
			continue
		}
		typ := objctype.MustParse(c.Encoding)
		for _, typ := range []*objctype.Type{typ, objctype.MustParse(typ.Plain().String())} {
			got, err := typ.Layout(c.target())
			if err != nil || got.Size != c.Want.Size || got.Align != c.Want.Align || !slices.Equal(got.Offsets, c.Want.Offsets) {
				t.Errorf("%s on %s: got %v, %v; want %+v", typ, c.Target, got, err, c.Want)
			}
		}
		if n := testing.AllocsPerRun(1, func() { objctype.Sizeof(c.Encoding, c.target()) }); n > 0 {
			t.Errorf("Sizeof(%s) allocates", c.Encoding)
		}
	}
}

func TestCorpusFrames(t *testing.T) {
	computed := 0
	for _, c := range corpus(t) {
		if c.Kind != "method" || c.Want.Error {
			continue
		}
		m, err := objctype.ParseMethod(c.Encoding)
		if err != nil {
			t.Fatalf("%s: %v", c.Encoding, err)
		}
		for i := range m.Args {
			m.Args[i].Offset = 0
		}
		framed, err := m.WithOffsets(c.target())
		if errors.Is(err, objctype.ErrNoLayout) {
			continue
		}
		if computed++; err != nil || framed.String() != c.Encoding {
			t.Errorf("%s on %s: got %v, %v", c.Encoding, c.Target, framed, err)
		}
	}
	if computed < 100 {
		t.Errorf("only %d frames could be computed", computed)
	}
}

// FuzzParse checks that nothing panics, that whatever parses prints back the
// same, and that Sizeof agrees with the tree.
func FuzzParse(f *testing.F) {
	for _, c := range corpus(f) {
		f.Add(c.Encoding)
	}
	f.Fuzz(func(t *testing.T, s string) {
		printsBack := func(tree interface {
			String() string
			Decl(string) string
		}, err error) bool {
			if err != nil {
				if e, ok := errors.AsType[*objctype.SyntaxError](err); !ok || e.Offset < 0 || e.Offset > len(s) {
					t.Fatalf("%q: bad error %#v", s, err)
				}
				return false
			}
			if tree.String() != s || tree.Decl("x") == "" {
				t.Fatalf("%q prints as %q and %q", s, tree, tree.Decl("x"))
			}
			return true
		}
		if m, err := objctype.ParseMethod(s); printsBack(m, err) {
			m.Plain().WithOffsets(objctype.I386)
		}
		printsBack(objctype.ParseProperty(s))
		typ, parseErr := objctype.Parse(s)
		printsBack(typ, parseErr)
		for target := objctype.ARM64; target <= objctype.ARMv7; target++ {
			want, wantErr := objctype.Layout{}, parseErr
			if parseErr == nil {
				want, wantErr = typ.Layout(target)
			}
			size, align, err := objctype.Sizeof(s, target)
			if size != want.Size || align != want.Align || fmt.Sprint(err) != fmt.Sprint(wantErr) {
				t.Fatalf("Sizeof(%q, %v) = %d, %d, %v; the tree gives %v, %v", s, target, size, align, err, want, wantErr)
			}
		}
	})
}
