package clang_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/kin/kin/objctype"
)

var (
	seed  = flag.Uint64("seed", 1, "seed of the random declarations")
	count = flag.Int("cases", 300, "random declarations of each sort, for each target")
)

// A generator writes random declarations. Every type gets a typedef.
type generator struct {
	*rand.Rand
	strings.Builder
	scalars []string
	next    int
}

const prelude = `
@protocol P1, P2;
__attribute__((objc_root_class)) @interface Root @end
@interface Größe : Root @end
@interface i : Root @end
typedef void (*Function)(int);
typedef Größe *(^Block)(id<P1>, void (^)(int, i *));
typedef float Vector __attribute__((vector_size(16)));
enum Small : unsigned char { small };
struct Opaque;
`

func newGenerator(target objctype.Target) *generator {
	g := &generator{Rand: rand.New(rand.NewPCG(*seed, uint64(target)))}
	g.scalars = strings.Split("char,unsigned char,short,unsigned short,int,unsigned,long,unsigned long,long long,"+
		"unsigned long long,float,double,long double,_Bool,enum Small,_Complex char,_Complex float,_Complex double,"+
		"_Complex long double,_Complex long long,char *,const char *,void *,struct Opaque *,Function,"+
		"id,id *,Class,SEL,Block,Größe *,i *,id<P1>,i<P2> *,i **", ",")
	if target == objctype.ARM64 || target == objctype.X86_64 {
		g.scalars = append(g.scalars, "__int128", "unsigned __int128")
	}
	g.WriteString(prelude)
	return g
}

func pick[T any](g *generator, from ...T) T { return from[g.IntN(len(from))] }

func (g *generator) typedef(format, of string) string {
	g.next++
	name := fmt.Sprint("T", g.next)
	fmt.Fprintf(g, "typedef "+format+";\n", of, name)
	return name
}

// typ returns the name of a random type whose encoding keeps its layout.
func (g *generator) typ(depth int) string {
	switch n := g.IntN(10); {
	case depth > 0 && n == 0:
		return g.typedef(fmt.Sprintf("%%s %%s[%d]", g.IntN(5)), g.typ(depth-1))
	case depth > 0 && n == 1:
		return g.typedef(pick(g, "%s *%s", "const %s *%s"), g.typ(depth-1))
	case depth > 0 && n <= 3:
		name, _ := g.record(depth - 1)
		return name
	case n == 4:
		return g.typedef("_Atomic(%s) %s", pick(g, g.scalars...))
	}
	return pick(g, g.scalars...)
}

// record declares a struct or union whose tag is the name of its typedef.
func (g *generator) record(depth int) (name string, fields []string) {
	var body string
	for _, i := range g.Perm(6)[:1+g.IntN(6)] {
		field := []string{"a", "i", "Größe", "data$1", "_value", "b8"}[i]
		fields = append(fields, field)
		body += fmt.Sprintf("%s %s; ", g.typ(depth), field)
	}
	return g.typedef("%s %s", fmt.Sprintf("%s T%d { %s}", pick(g, "struct", "struct", "union"), g.next+1, body)), fields
}

var (
	irString = regexp.MustCompile(`(?m)^@"?([\w.]+)"? = .* c"(.*)\\00"`)
	irEscape = regexp.MustCompile(`\\(\\|[0-9A-F]{2})`)
)

// irStrings returns the string constants whose names start with prefix.
func irStrings(ir, prefix string) (texts []string) {
	for _, m := range irString.FindAllStringSubmatch(ir, -1) {
		if strings.HasPrefix(m[1], prefix) {
			texts = append(texts, irEscape.ReplaceAllStringFunc(m[2], func(escape string) string {
				if b, err := strconv.ParseUint(escape[1:], 16, 8); err == nil {
					return string([]byte{byte(b)})
				}
				return `\`
			}))
		}
	}
	return texts
}

// TestRandomRecords reads what clang writes for random structs and unions,
// plain and extended, and hands the layouts and declarations back to clang.
func TestRandomRecords(t *testing.T) {
	eachTarget(t, func(t *testing.T, target objctype.Target) {
		g := newGenerator(target)
		fields := make(map[string][]string)
		for range *count {
			name, names := g.record(2)
			fields[name] = names
			fmt.Fprintf(g, "const char encoding%[1]s[] = @encode(%[1]s);\n", name)
			fmt.Fprintf(g, "@interface C%[1]s : Root { %[1]s ivar; } @end @implementation C%[1]s @end\n", name)
		}
		ir := compile(t, target, g.String())
		encodings := slices.Concat(irStrings(ir, "encoding"), irStrings(ir, "OBJC_METH_VAR_TYPE_"))
		if len(encodings) != 2**count {
			t.Fatalf("found %d encodings of %d records", len(encodings), *count)
		}
		for id, s := range encodings {
			typ, err := objctype.Parse(s)
			if err != nil || typ.String() != s {
				t.Fatalf("%s: got %v, %v", s, typ, err)
			}
			layout, err := typ.Layout(target)
			if err != nil {
				t.Fatalf("%s: %v", s, err)
			}
			name := typ.Tag()
			fmt.Fprintf(g, "_Static_assert(sizeof(%[1]s) == %[2]d && _Alignof(%[1]s) == %[3]d, %[4]q);\n", name, layout.Size, layout.Align, s)
			for i, f := range typ.Fields() {
				if extended := id >= *count; extended && f.Name != fields[name][i] {
					t.Errorf("%s: field %d is %q, want %q", s, i, f.Name, fields[name][i])
				}
				fmt.Fprintf(g, "_Static_assert(__builtin_offsetof(%s, %s) == %d, %q);\n", name, fields[name][i], layout.Offsets[i], s)
			}
			assertDecl(&g.Builder, id, typ, layout.Size, layout.Align)
		}
		compile(t, target, g.String())
	})
}

// TestRandomMethods compares frames with clang's, in the plain and extended
// forms, and checks that Plain turns the second into the first.
func TestRandomMethods(t *testing.T) {
	eachTarget(t, func(t *testing.T, target objctype.Target) {
		g := newGenerator(target)
		for n := range *count {
			method := fmt.Sprintf("- (%s)m%d", pick(g, "void", "oneway void", "Vector", "Block", pick(g, g.scalars...)), n)
			for i := range g.IntN(6) {
				method += fmt.Sprintf(":(%s %s)x%d ", pick(g, "", "", "in", "out bycopy", "inout byref"), g.typ(2), i)
			}
			fmt.Fprintf(g, "@protocol Q%[1]d %[2]s; @end id use%[1]d(void) { return @protocol(Q%[1]d); }\n", n, method)
		}
		encodings := irStrings(compile(t, target, g.String()), "OBJC_METH_VAR_TYPE_")
		if len(encodings) < *count/2 {
			t.Fatalf("found %d encodings of %d methods", len(encodings), *count)
		}
		for _, s := range encodings {
			m, err := objctype.ParseMethod(s)
			if err != nil || m.String() != s {
				t.Fatalf("%s: got %v, %v", s, m, err)
			}
			if framed, err := m.WithOffsets(target); err != nil || framed.String() != s {
				t.Errorf("%s: computed %v, %v", s, framed, err)
			}
			if !slices.Contains(encodings, m.Plain().String()) {
				t.Errorf("%s: clang did not write its plain form as %v", s, m.Plain())
			}
		}
	})
}

// TestRandomProperties checks that a printed declaration makes clang write the
// attribute string that it was printed from.
func TestRandomProperties(t *testing.T) {
	eachTarget(t, func(t *testing.T, target objctype.Target) {
		attributeStrings := func(declarations []string) []string {
			source := prelude
			for n, d := range declarations {
				source += fmt.Sprintf("@protocol Q%[1]d %[2]s; @end id use%[1]d(void) { return @protocol(Q%[1]d); }\n", n, d)
			}
			texts := irStrings(compile(t, target, source), "OBJC_PROP_NAME_ATTR_")
			return slices.DeleteFunc(texts, func(s string) bool { return s == "name" })
		}
		g := newGenerator(target)
		var declarations []string
		for n := range *count {
			typ, ownership := pick(g, "Größe *", "id", "id<P1, P2>", "i<P2> *"), pick(g, "retain", "copy", "weak", "assign")
			if g.IntN(2) == 0 {
				typ, ownership = pick(g, "double", "const char *", "SEL", "struct Opaque *", "_Complex float", "_Atomic(int)"), "assign"
			}
			declarations = append(declarations, fmt.Sprintf("@property (%s, %s, %s, getter=get%d) %s name",
				ownership, pick(g, "atomic", "nonatomic"), pick(g, "readonly", "readwrite", "setter=putV:"), n, typ))
		}
		want := attributeStrings(declarations)
		if len(want) != *count {
			t.Fatalf("found %d attribute strings of %d properties", len(want), *count)
		}
		for i, s := range want {
			p, err := objctype.ParseProperty(s)
			if err != nil || p.String() != s {
				t.Fatalf("%s: got %v, %v", s, p, err)
			}
			declarations[i] = p.Decl("name")
		}
		for i, got := range attributeStrings(declarations) {
			if got != want[i] {
				t.Errorf("%s prints as %s, which clang encodes as %s", want[i], declarations[i], got)
			}
		}
	})
}
