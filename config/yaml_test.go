package config

import (
	"bytes"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/kin/kin/visit"
)

func readInPieces(text string, size int) (visit.Node, *reader) {
	return readEdited(yamlOutline{}, text, size)
}

func readEdited(earlier yamlOutline, text string, size int) (visit.Node, *reader) {
	f := new(parsedFile)
	r := &reader{report: report{files: fileSet{f}}, file: f, earlier: earlier}
	root := movedDown(movedDown(r.yamlInPieces([]byte(text), size), 1), -1) // a copy, as the outline shares the nodes
	each(&root, func(n *visit.Node) bool {
		if n.Kind == visit.NodeNull {
			n.Line, n.Column = 0, 0 // a value that is left out is placed at whatever follows
		}
		return true
	})
	return root, r
}

// comparePieces holds that neither where a file is cut nor what it was before makes a difference.
func comparePieces(t interface{ Fatalf(string, ...any) }, text string, versions ...string) {
	want, whole := readInPieces(text, len(text))
	for _, size := range []int{1, 20, 64} {
		var earlier yamlOutline
		for _, version := range versions {
			if _, r := readEdited(earlier, version, size); !r.stopped {
				earlier = r.file.outline
			}
		}
		got, cut := readEdited(earlier, text, size)
		same := reflect.DeepEqual(got, want) && fmt.Sprint(cut.err()) == fmt.Sprint(whole.err()) &&
			cut.file.cost == whole.file.cost && (cut.file.references || !whole.file.references)
		if whole.stopped {
			same = cut.err() != nil // of several errors, either may be met first
		}
		if !same {
			t.Fatalf("%q after %q, in pieces of %d:\n got %v %v\nwant %v %v", text, versions, size, got, cut.err(), want, whole.err())
		}
	}
}

func FuzzPieces(f *testing.F) {
	problems, _ := os.ReadFile("testdata/problems.yaml")
	f.Add(string(problems), uint16(200), uint16(1), "")
	f.Add("a: &a\n  x: 1\n  y: 2\nb:\n- - 1\n  - 2\n- <<: *a\n  k: |+\n   t\n\n   u\n\n  l: 'q\nm: r'\n? c\n: - [1,\n2]\n...\nd: 1\n", uint16(3), uint16(2), "")
	f.Add("a:\n- 1\n- k: 2\n  l: {$env: A}\n- |+\n  t\n\n- 3\n- 4\nb:\n  c: 1\n  d: [2]\n  e: x\n   y\n  f: 4\n  g: 5\n", uint16(9), uint16(3), "0\n- ")
	f.Fuzz(func(t *testing.T, text string, at, length uint16, insert string) {
		from := min(int(at), len(text))
		edited := text[:from] + insert + text[min(from+int(length), len(text)):]
		comparePieces(t, text)
		comparePieces(t, edited, text)
		comparePieces(t, text, text, edited)
	})
}

func TestPieces(t *testing.T) {
	starts := []string{"", "", "", "  ", "  ", "    ", "- ", "- ", "  - ", "- - ", "? ", ": ", " "}
	values := []string{"", "", "", " 1", " 1", " x", " &a", " &a 1", " *a", " |", " >+", " 'q", " q'", " [1,", " 2]", " {}", " !!map", " # c"}
	others := []string{"x", "", "# c", "---", "...", "<<: *a", "<<:", "]", "\u0085", "\r"}
	rapid.Check(t, func(t *rapid.T) {
		// Lines that spoil the text are mostly left out, so that it gets long.
		text := ""
		for i := range 20 {
			line := rapid.SampledFrom(starts).Draw(t, "start")
			if rapid.IntRange(0, 5).Draw(t, "other") == 5 {
				line += rapid.SampledFrom(others).Draw(t, "line") + "\n"
			} else {
				line += fmt.Sprint("k", i, ":", rapid.SampledFrom(values).Draw(t, "value"), "\n")
			}
			comparePieces(t, text+line)
			if _, r := readInPieces(text+line, pieceSize); !r.stopped {
				text += line
			}
		}
	})
}

func TestEditedPieces(t *testing.T) {
	entries := []string{"k%d: 1", "k%d: 1", "k%d:", "k%d: {$env: A}", "k%d: |+\n    t\n", "k%d: x", "k%d:\n  - 1\n  - 2", "k%d: &a {p: 1}", "k%d: [1,\n    2]"}
	inserts := []string{"", "\n", " ", "  ", "x", "'", "[", "#", "- ", "\n  k3: 1", "\n  new: 1", "\n   more", "\ntop:", "\n  <<: *a", " *a", "\n---", "\r"}
	rapid.Check(t, func(t *rapid.T) {
		text, lead := "top:\n", rapid.SampledFrom([]string{"  ", "- "}).Draw(t, "lead")
		for i := range 16 {
			text += lead + fmt.Sprintf(rapid.SampledFrom(entries).Draw(t, "entry"), i) + "\n"
		}
		edit := func() string {
			from := rapid.IntRange(0, len(text)).Draw(t, "from")
			to := min(from+rapid.IntRange(0, 12).Draw(t, "length"), len(text))
			return text[:from] + rapid.SampledFrom(inserts).Draw(t, "insert") + text[to:]
		}
		for range 2 {
			comparePieces(t, edit(), text)
			comparePieces(t, edit(), edit(), text, edit())
		}
	})
}

func TestEditOfALongFileParsesLittle(t *testing.T) {
	var long strings.Builder
	long.WriteString("kin: 1\nobjects:\n")
	for i := range 10_000 {
		fmt.Fprintf(&long, "  o%d: {type: container}\n", i)
	}
	texts := [][]byte{[]byte(long.String()), []byte(strings.Replace(long.String(), "o5000:", "renamed:", 1))}
	var p Parser
	parse := func(p *Parser) {
		slices.Reverse(texts)
		if _, err := p.Parse(File{Text: texts[0]}); err != nil {
			t.Fatal(err)
		}
	}
	all := testing.AllocsPerRun(1, func() { parse(new(Parser)) })
	if edit := testing.AllocsPerRun(4, func() { parse(&p) }); edit > all/8 {
		t.Errorf("an edit made %v allocations, and the whole file %v", edit, all)
	}
}

func TestErrorInLaterPiece(t *testing.T) {
	const text = "# c\na:\n  b: 1\n  c: 2\n  d: 3\n  e: 4\n  f: [5]\n   g: 6\n"
	_, whole := readInPieces(text, len(text))
	if _, cut := readInPieces(text, 1); whole.err() == nil || cut.err().Error() != whole.err().Error() {
		t.Errorf("got %v, want %v", cut.err(), whole.err())
	}
}

func TestPunctuationInLongScalars(t *testing.T) {
	marks := strings.Repeat("[,", MaxValues/2)
	for text, want := range map[string]bool{
		"a:\n  - b: '" + marks + "'\n    c: x" + marks + "\n": true,
		"a: |\n  x\n  " + marks + "\nb: 1\n":                  true,
		"a: [" + strings.Repeat("0,", MaxValues/2) + "]\n":    false,
		"a:\n" + strings.Repeat("-\u0085", MaxValues+1):       false,
		"a: &a\n" + strings.Repeat(" b: 1\n", MaxValues/2):    false,
	} {
		if _, r := readInPieces(text, pieceSize); r.stopped == want {
			t.Errorf("%.20q: %v", text, r.err())
		}
	}
}

func TestWrittenYAMLReadsBack(t *testing.T) {
	words := rapid.OneOf(rapid.String(), rapid.StringOf(rapid.RuneFrom([]rune("a1 -:#?/.'\"\n[{&!~"))), rapid.SampledFrom([]string{
		"null", "False", "no", "<<", "---", "1e3", "0x10", ".inf", "2001-01-01", "/objects/a", strings.Repeat("k", 2000)}))
	var value func(t *rapid.T, depth int) visit.Node
	value = func(t *rapid.T, depth int) visit.Node {
		n := object()
		switch rapid.IntRange(0, min(depth, 2)).Draw(t, "kind") {
		case 0:
			return text(words.Filter(utf8.ValidString).Draw(t, "text"))
		case 1:
			n = list()
			for range rapid.IntRange(0, 3).Draw(t, "items") {
				n.Items = append(n.Items, value(t, depth-1))
			}
		default:
			for _, name := range rapid.SliceOfNDistinct(words, 0, 3, rapid.ID).Draw(t, "keys") {
				put(&n, name, value(t, depth-1))
			}
		}
		return n
	}
	rapid.Check(t, func(t *rapid.T) {
		want := object(member("a", value(t, 4)), member("b", value(t, 4)))
		var b bytes.Buffer
		if err := writeYAML(&b, nil, slices.Values(want.Members)); err != nil {
			t.Fatal(err)
		}
		got, r := readInPieces(b.String(), 1)
		each(&got, func(n *visit.Node) bool { *n = n.Typed(); return true })
		if r.err() != nil || !got.Get("objects").Equal(want) {
			t.Fatalf("%s\nreads as %v, %v", &b, got, r.err())
		}
	})
}

func TestReusedFileIsLocatedOnce(t *testing.T) {
	read := func(earlier yamlOutline, text string) *reader {
		f := &parsedFile{File: File{Dir: "conf"}}
		r := &reader{report: report{files: fileSet{f}}, file: f, earlier: earlier}
		f.root = r.yamlInPieces([]byte(text), 1)
		return r
	}
	const text = "a: 1\nb: 1\n$file: key\nc: 1\nd: 1\n"
	fresh := read(yamlOutline{}, text)
	again := read(fresh.file.outline, text+"e: 1\n")
	if got, want := again.file.root.Get("$file").Text, fresh.file.root.Get("$file").Text; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
