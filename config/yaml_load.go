package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// A yamlTree is what the library makes of a text.
type yamlTree struct {
	root   *yaml.Node // nil if the text is blank
	second *yaml.Node // another document that is not blank
	ended  bool       // a blank document follows root
}

func loadYAML(text ...[]byte) (tree yamlTree, err error) {
	var readers []io.Reader
	for _, part := range text {
		readers = append(readers, bytes.NewReader(part))
	}
	loader, err := yaml.NewLoader(io.MultiReader(readers...), yaml.WithPlugin(unresolvedAliases{}))
	for err == nil && tree.second == nil {
		doc := new(yaml.Node)
		if err = loader.Load(doc); err != nil {
			break
		}
		top := doc
		if doc.Kind == yaml.DocumentNode {
			top = doc.Content[0]
		}
		switch {
		case top.Tag == "!!null" && top.Value == "": // only a separator or comments
			tree.ended = tree.root != nil
		case tree.root != nil:
			tree.second = doc
		default:
			tree.root = top
		}
	}
	if err == io.EOF {
		err = nil
	}
	return tree, err
}

// unresolvedAliases makes the library leave aliases to the yamlReader, since
// an anchor may be in an earlier piece.
type unresolvedAliases struct{}

func (u unresolvedAliases) NewAliasDataContext(yaml.AliasDataServices) (yaml.AliasDataContext, error) {
	return u, nil
}

func (unresolvedAliases) BeginDocument() error                  { return nil }
func (unresolvedAliases) EndDocument() error                    { return nil }
func (unresolvedAliases) DefineAnchor(string, *yaml.Node) error { return nil }

func (unresolvedAliases) ResolveAlias(string) (*yaml.Node, bool, error) {
	return &yaml.Node{Kind: yaml.ScalarNode}, true, nil
}

// The library searches the %TAG lines for each new one, and copies one for each use.
const maxTagLines, maxTagLine = 16, 128

var errTagLines = fmt.Errorf("a file may have %d %%TAG lines, of %d bytes each", maxTagLines, maxTagLine)

// lineBreaks are what the library takes for the end of a line.
const lineBreaks = "\n\r\u0085\u2028\u2029"

func countTagLines(text []byte) (count int, err error) {
	for i := 0; ; i++ {
		next := bytes.Index(text[i:], []byte("%TAG"))
		if next < 0 {
			return count, nil
		}
		i += next
		if before, _ := utf8.DecodeLastRune(text[:i]); i > 0 && !strings.ContainsRune(lineBreaks, before) {
			continue
		}
		count++
		if count > maxTagLines || len(text)-i > maxTagLine && !bytes.ContainsAny(text[i:][:maxTagLine+1], lineBreaks) {
			return count, errTagLines
		}
	}
}

var version12 = regexp.MustCompile(`\A(?:[ \t]*(?:[#%][^\r\n]*)?[\r\n])*?%YAML[ \t]+1\.2\b`)

// acceptVersion12 turns "%YAML 1.2", which the library refuses, into 1.1. The
// two differ in how they type unquoted text, which kin does for itself.
func acceptVersion12(text []byte) []byte {
	if !bytes.Contains(text, []byte("%YAML")) {
		return text
	}
	if match := version12.FindIndex(text); match != nil {
		text = bytes.Clone(text)
		text[match[1]-1] = '1'
	}
	return text
}

// syntaxError stops at an error that the library found in the current piece of text.
func (r *yamlReader) syntaxError(err error, text []byte) {
	e, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		r.stop(position{}, err)
		return
	}
	msg, number := e.Message, r.fileLine(e.Mark.Line)
	switch line, before := lineAt(text, number); {
	case isTooDeep(err):
		msg = errDepth.Error()
	case bytes.HasPrefix(line, []byte(fence)):
		msg = errFence.Error()
	case e.Stage == yaml.ScannerStage && bytes.HasPrefix(bytes.TrimLeft(line, " "), []byte("\t")):
		msg = "this line is indented with a tab; YAML takes only spaces"
	case bytes.ContainsRune(line, noBreakSpace), bytes.ContainsRune(before, noBreakSpace):
		msg += " (this line or the one before has a no-break space, U+00A0, which YAML takes for text)"
	case e.ContextMsg != "" && e.ContextMark.Line > 0:
		msg += fmt.Sprintf(" (%s that starts on line %d)", e.ContextMsg, r.fileLine(e.ContextMark.Line))
	}
	r.stop(r.place(number, e.Mark.Column), errors.New(msg))
}

func isTooDeep(err error) bool {
	return err != nil && strings.Contains(err.Error(), "exceeded max depth")
}

// fileLine returns the line of the file that a line of the current piece stands for.
func (r *yamlReader) fileLine(line int) int {
	switch {
	case line == 0:
		return 0
	case line <= len(r.stack):
		return r.stack[line-1].node.Line - r.file.base
	}
	return line + r.shift
}

const noBreakSpace = '\u00a0'

// lineAt returns a line, and the last one before it that is neither blank nor a comment.
func lineAt(text []byte, number int) (line, before []byte) {
	for line := range bytes.Lines(text) {
		if number--; number == 0 {
			return line, before
		}
		if !isFiller(bytes.TrimLeft(line, " ")) {
			before = line
		}
	}
	return nil, before
}
