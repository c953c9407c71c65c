package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/kin/kin/objctype"
)

func newEncodingCommand() *cobra.Command {
	var (
		query         encodingQuery
		asJSON, lines bool
	)
	cmd := &cobra.Command{
		Use:   "encoding {TEXT | --jsonl}",
		Short: "Explain an Objective-C type, method or property encoding",
		Long: `Explain an Objective-C type, method or property encoding: its declaration,
size, alignment and offsets.

With --jsonl, read one {"kind", "target", "encoding"} object a line from
standard input and answer each with a line of JSON. A key that is left out
takes the value of its flag.`,
		Example: `  kin encoding '{CGPoint="x"d"y"d}'
  kin encoding --target i386 '@"NSString"12@0:4@"NSArray"8'
  kin encoding --json 'T@"NSString",&,V_title'`,
		Args: func(cmd *cobra.Command, args []string) error {
			if lines {
				return arguments()(cmd, args)
			}
			return arguments("TEXT")(cmd, args)
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if _, err := objctype.ParseTarget(query.Target); err != nil {
				return usageErrorf("%w", err)
			}
			if query.Kind != "" && !slices.Contains(encodingKinds, query.Kind) {
				return usageErrorf("%w", unknownEncodingKind(query.Kind))
			}
			if lines {
				return answerEncodings(cmd.OutOrStdout(), cmd.InOrStdin(), query)
			}
			query.Encoding = &args[0]
			tree, target, err := query.parse()
			if err != nil {
				return err
			}
			if asJSON {
				return encodingFacts(tree, target).print(cmd.OutOrStdout())
			}
			return explainEncoding(cmd.OutOrStdout(), tree, target)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&query.Target, "target", "arm64", "architecture: arm64, x86_64, i386 or armv7")
	flags.StringVar(&query.Kind, "kind", "", "type, method or property (default: whichever the text is)")
	flags.BoolVar(&asJSON, "json", false, "print JSON")
	flags.BoolVar(&lines, "jsonl", false, "answer JSON lines from standard input")
	for flag, values := range map[string][]string{
		"target": {"arm64", "x86_64", "i386", "armv7"},
		"kind":   encodingKinds,
	} {
		cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
	}
	return cmd
}

var encodingKinds = []string{"type", "method", "property"}

func unknownEncodingKind(kind string) error {
	return fmt.Errorf("unknown kind %q: expected type, method or property", kind)
}

// An encodingQuery is an encoding with what is needed to read it.
type encodingQuery struct {
	Kind     string  `json:"kind"`
	Target   string  `json:"target"`
	Encoding *string `json:"encoding"`
}

// An encodingTree is a *Type, *Method or *Property of package objctype.
type encodingTree interface {
	String() string
	Decl(name string) string
}

func (q encodingQuery) parse() (tree encodingTree, target objctype.Target, err error) {
	if target, err = objctype.ParseTarget(q.Target); err != nil {
		return nil, 0, err
	}
	if q.Encoding == nil {
		return nil, 0, errors.New(`no "encoding" is given`)
	}
	switch text := *q.Encoding; cmp.Or(q.Kind, encodingKind(text)) {
	case "type":
		tree, err = objctype.Parse(text)
	case "method":
		tree, err = objctype.ParseMethod(text)
	case "property":
		tree, err = objctype.ParseProperty(text)
	default:
		err = unknownEncodingKind(q.Kind)
	}
	return tree, target, err
}

// encodingKind tells the kind of an encoding by what follows its first type.
func encodingKind(text string) string {
	_, err := objctype.Parse(text)
	fault, ok := errors.AsType[*objctype.SyntaxError](err)
	if !ok {
		return "type"
	}
	rest := text[fault.Offset:]
	switch afterNumber := strings.TrimLeft(rest, "0123456789"); {
	case strings.HasPrefix(afterNumber, "@0"), strings.HasPrefix(afterNumber, "@?0"), strings.HasPrefix(rest, "@:"):
		return "method"
	case text[0] == 'T':
		return "property"
	}
	return "type"
}

// explainEncoding writes a summary, then a table of fields or arguments.
func explainEncoding(out io.Writer, tree encodingTree, target objctype.Target) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	row := func(cells ...string) {
		for i, cell := range cells {
			cells[i] = escape(cell)
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	plainForm := func(form fmt.Stringer) {
		if form.String() != tree.String() {
			row("plain", form.String())
		}
	}
	switch tree := tree.(type) {
	case *objctype.Type:
		row("type", tree.Decl(""))
		plainForm(tree.Plain())
		explainLayout(row, tree, target)
	case *objctype.Property:
		row("property", tree.Decl("name"))
		plainForm(tree.Plain())
		if ivar, ok := tree.Lookup(objctype.Ivar); ok {
			row("ivar", ivar)
		}
		if _, ok := tree.Lookup(objctype.Dynamic); ok {
			row("dynamic", "accessors are supplied at run time")
		}
		explainLayout(row, tree.Type, target)
	case *objctype.Method:
		row("method", tree.Decl("name"))
		plainForm(tree.Plain())
		explainFrame(row, tree, target)
	}
	return w.Flush()
}

func explainLayout(row func(...string), t *objctype.Type, target objctype.Target) {
	layout, err := t.Layout(target)
	if err != nil {
		row("size", "unknown: "+strings.TrimPrefix(err.Error(), "objctype: "))
		return
	}
	row("size", fmt.Sprintf("%d on %v, aligned to %d", layout.Size, target, layout.Align))
	for i, f := range t.Fields() {
		if i == 0 {
			row()
			row("OFFSET", "SIZE", "FIELD")
		}
		row(fmt.Sprint(layout.Offsets[i]), encodingSize(f.Type, target), f.Type.Decl(f.Name))
	}
}

func explainFrame(row func(...string), m *objctype.Method, target objctype.Target) {
	computed, err := m.WithOffsets(target)
	switch {
	case !m.HasOffsets && err != nil:
		row("frame", "unknown: "+strings.TrimPrefix(err.Error(), "objctype: "))
		return
	case !m.HasOffsets:
		m = computed
		row("frame", fmt.Sprintf("%d on %v", m.FrameSize, target))
	case err == nil && computed.String() != m.String():
		row("frame", fmt.Sprintf("%d as written; on %v it would be %v", m.FrameSize, target, computed.Plain()))
	default:
		row("frame", fmt.Sprint(m.FrameSize))
	}
	row()
	row("OFFSET", "ARGUMENT")
	for _, arg := range m.Args {
		row(fmt.Sprint(arg.Offset), arg.Type.Decl(""))
	}
}

func encodingSize(t *objctype.Type, target objctype.Target) string {
	layout, _ := t.Layout(target) // it is part of a type that has one
	return fmt.Sprint(layout.Size)
}
