// Package encodings_test compares package objctype with go-macho and with
// GCC's Objective-C runtime (Debian's gobjc), on the types of the test corpus.
// An op is one encoding.
package encodings_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/blacktop/go-macho/types/objc"

	"github.com/kin/kin/objctype"
)

func validTypes(b *testing.B) (encodings []string) {
	data, err := os.ReadFile("../../objctype/testdata/cases.jsonl")
	if err != nil {
		b.Fatal(err)
	}
	for line := range bytes.Lines(data) {
		var c struct {
			Kind, Encoding string
			Want           struct{ Error bool }
		}
		if err := json.Unmarshal(line, &c); err != nil {
			b.Fatal(err)
		}
		if c.Kind == "type" && !c.Want.Error {
			encodings = append(encodings, c.Encoding)
		}
	}
	return encodings
}

func rotate(b *testing.B, encodings []string, op func(string) bool) {
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		if i == len(encodings) {
			i = 0
		}
		if !op(encodings[i]) {
			b.Fatalf("no result for %s", encodings[i])
		}
	}
}

// BenchmarkDecl parses a type and prints a declaration.
func BenchmarkDecl(b *testing.B) {
	encodings := validTypes(b)
	b.Run("kin", func(b *testing.B) {
		rotate(b, encodings, func(s string) bool { return objctype.MustParse(s).Decl("x") != "" })
	})
	b.Run("go-macho", func(b *testing.B) {
		// Ivar.Verbose would compile a regular expression on each call. This is
		// the cheapest exported way to the same decoder.
		rotate(b, encodings, func(s string) bool {
			p := objc.Property{EncodedAttributes: "T" + s}
			return p.Type() != ""
		})
	})
}

// BenchmarkSizeof goes from a string to a size, on the types for which GCC's
// runtime survives and gives the right size.
func BenchmarkSizeof(b *testing.B) {
	program := filepath.Join(b.TempDir(), "sizeof")
	if out, err := exec.Command("gcc", "-O2", "-o", program, "testdata/sizeof.c", "-lobjc").CombinedOutput(); err != nil {
		b.Fatalf("gcc: %v\n%s", err, out)
	}
	gcc := func(b *testing.B, encodings []string, args ...string) (numbers []int64) {
		cmd := exec.Command(program, args...)
		cmd.Stdin = strings.NewReader(strings.Join(encodings, "\n") + "\n")
		out, err := cmd.Output()
		if err != nil {
			b.Fatal(err)
		}
		for field := range strings.FieldsSeq(string(out)) {
			n, err := strconv.ParseInt(field, 10, 64)
			if err != nil {
				b.Fatal(err)
			}
			numbers = append(numbers, n)
		}
		return numbers
	}
	all, target := validTypes(b), objctype.GoTarget()
	var common []string
	for i, theirs := range gcc(b, all) {
		if size, _, err := objctype.Sizeof(all[i], target); err == nil && size == theirs {
			common = append(common, all[i])
		}
	}
	b.Logf("GCC sizes %d of %d types", len(common), len(all))
	b.Run("kin", func(b *testing.B) {
		rotate(b, common, func(s string) bool {
			_, _, err := objctype.Sizeof(s, target)
			return err == nil
		})
	})
	b.Run("gcc", func(b *testing.B) {
		elapsed := gcc(b, common, strconv.Itoa(b.N))[0]
		b.ReportMetric(float64(elapsed)/float64(b.N), "ns/op")
	})
}
