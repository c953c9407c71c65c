// Package clang_test checks package objctype against clang, in both directions.
package clang_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kin/kin/objctype"
)

var triples = map[objctype.Target]string{
	objctype.ARM64:  "arm64-apple-macos12",
	objctype.X86_64: "x86_64-apple-macos12",
	objctype.I386:   "i386-apple-ios7-simulator",
	objctype.ARMv7:  "armv7-apple-ios7",
}

func eachTarget(t *testing.T, test func(*testing.T, objctype.Target)) {
	for target := range triples {
		t.Run(target.String(), func(t *testing.T) { test(t, target) })
	}
}

// compile returns the LLVM IR for Objective-C source.
func compile(t *testing.T, target objctype.Target, source string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "clang", "-target", triples[target],
		"-fblocks", "-fobjc-weak", "-w", "-S", "-emit-llvm", "-o", "-", "-x", "objective-c", "-")
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = strings.NewReader(source), &stderr
	ir, err := cmd.Output()
	if err != nil {
		t.Fatalf("clang: %v\n%s", err, &stderr)
	}
	return string(ir)
}

func isBitField(f objctype.Field) bool { return f.Type.Kind() == objctype.BitField }

// A declared is a case of the corpus.
type declared struct {
	Kind, Target, Encoding string
	Want                   struct{ Size, Align int64 }
}

var cxxTag = regexp.MustCompile(`[{(][^=(){}"]*<`)

// TestDeclarationsCompile has clang confirm the layout of each declaration
// that objctype prints for the C and Objective-C types of the corpus.
func TestDeclarationsCompile(t *testing.T) {
	data, err := os.ReadFile("../../objctype/testdata/cases.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	eachTarget(t, func(t *testing.T, target objctype.Target) {
		var source strings.Builder
		count := 0
		for line := range bytes.Lines(data) {
			var c declared
			if err := json.Unmarshal(line, &c); err != nil {
				t.Fatal(err)
			}
			typ, err := objctype.Parse(c.Encoding)
			if err != nil || c.Kind != "type" || c.Target != target.String() || cxxTag.MatchString(c.Encoding) {
				continue
			}
			if c.Want.Align > 0 {
				count++
				assertDecl(&source, count, typ, c.Want.Size, c.Want.Align)
			} else if slices.ContainsFunc(typ.Fields(), isBitField) { // it has no size, but must compile
				count++
				declareNames(&source, typ)
				fmt.Fprintf(&source, "void check%d(void) { typedef %s; }\n", count, typ.Decl("Checked"))
			}
		}
		if count < 50 {
			t.Fatalf("only %d cases", count)
		}
		compile(t, target, source.String())
		t.Logf("%d declarations", count)
	})
}

// assertDecl writes a function that compiles only if the declaration of typ
// has the given size and alignment. The function keeps its tags to itself.
func assertDecl(source *strings.Builder, id int, typ *objctype.Type, size, align int64) {
	declareNames(source, typ)
	fmt.Fprintf(source, "void check%d(void) { typedef %s; _Static_assert(sizeof(Checked) == %d && _Alignof(Checked) == %d, %q); }\n",
		id, typ.Decl("Checked"), size, align, typ.String())
}

// declareNames declares the classes and protocols that typ mentions.
func declareNames(source *strings.Builder, typ *objctype.Type) {
	if class := typ.ClassName(); class != "" {
		fmt.Fprintf(source, "@class %s;\n", class)
	}
	for _, protocol := range typ.Protocols() {
		fmt.Fprintf(source, "@protocol %s;\n", protocol)
	}
	for _, f := range typ.Fields() {
		declareNames(source, f.Type)
	}
	if elem := typ.Elem(); elem != nil {
		declareNames(source, elem)
	}
}
