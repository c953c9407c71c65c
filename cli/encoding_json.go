package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/kin/kin/objctype"
)

const maxEncodingLine = 16 << 20

// answerEncodings answers each query line at once, so that a program can hold
// a conversation. A bad line gets an error as its answer.
func answerEncodings(out io.Writer, in io.Reader, defaults encodingQuery) error {
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, maxEncodingLine)
	for lines.Scan() {
		line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")))
		if len(line) == 0 {
			continue
		}
		if err := answerEncoding(line, defaults).print(out); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("a line is longer than %d MiB", maxEncodingLine>>20)
	}
	return lines.Err()
}

func answerEncoding(line []byte, query encodingQuery) jsonFacts {
	if err := json.Unmarshal(line, &query); err != nil {
		return jsonFacts{"error": err.Error()}
	}
	tree, target, err := query.parse()
	if err != nil {
		return jsonFacts{"error": err.Error()}
	}
	return encodingFacts(tree, target)
}

// jsonFacts is an answer, whose keys depend on what the encoding holds.
type jsonFacts map[string]any

func (facts jsonFacts) print(w io.Writer) error { return printJSONLine(w, facts) }

func encodingFacts(tree encodingTree, target objctype.Target) jsonFacts {
	facts := jsonFacts{"text": tree.String(), "declaration": tree.Decl("name")}
	switch tree := tree.(type) {
	case *objctype.Type:
		facts.addType(tree, target)
	case *objctype.Property:
		facts.addType(tree.Type, target)
		facts.addAttributes(tree)
	case *objctype.Method:
		facts.addMethod(tree, target)
	}
	return facts
}

func (facts jsonFacts) addType(t *objctype.Type, target objctype.Target) {
	if layout, err := t.Layout(target); err != nil {
		facts["no_layout"] = err.Error()
	} else if facts["size"], facts["align"] = layout.Size, layout.Align; layout.Offsets != nil {
		facts["offsets"] = layout.Offsets
	}
	switch t.Kind() {
	case objctype.Object, objctype.Block:
		facts["class"], facts["protocols"] = t.ClassName(), append([]string{}, t.Protocols()...)
	case objctype.Struct, objctype.Union:
		names := []string{}
		for _, f := range t.Fields() {
			names = append(names, f.Name)
		}
		facts["field_names"] = names
	}
}

func (facts jsonFacts) addAttributes(p *objctype.Property) {
	_, facts["readonly"] = p.Lookup(objctype.ReadOnly)
	_, facts["nonatomic"] = p.Lookup(objctype.Nonatomic)
	_, facts["dynamic"] = p.Lookup(objctype.Dynamic)
	facts["getter"], _ = p.Lookup(objctype.Getter)
	facts["setter"], _ = p.Lookup(objctype.Setter)
	facts["ivar"], _ = p.Lookup(objctype.Ivar)
	facts["ownership"] = "assign"
	for _, a := range p.Attributes {
		switch a.Code {
		case objctype.Retain:
			facts["ownership"] = "retain"
		case objctype.Copy:
			facts["ownership"] = "copy"
		case objctype.Weak:
			facts["ownership"] = "weak"
		}
	}
}

func (facts jsonFacts) addMethod(m *objctype.Method, target objctype.Target) {
	classes := []string{}
	for _, arg := range m.Args {
		classes = append(classes, arg.Type.ClassName())
	}
	facts["arg_count"], facts["arg_classes"], facts["return_class"] = len(m.Args), classes, m.Result.ClassName()
	if !m.HasOffsets {
		var err error
		if m, err = m.WithOffsets(target); err != nil {
			facts["no_layout"] = err.Error()
			return
		}
	}
	offsets := []int64{}
	for _, arg := range m.Args {
		offsets = append(offsets, arg.Offset)
	}
	facts["frame_size"], facts["arg_offsets"] = m.FrameSize, offsets
}
