package cli

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/qom"
	"github.com/kin/kin/qmp"
	"github.com/kin/kin/visit"
)

func newDescribeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "describe {CLASS | PATH}",
		Short: "Describe a class or an object",
		Long: `Describe a class or an object: its ancestry, properties, methods and signals.

A name that is both a class and a partial path means the class: end it with a
slash to mean the object. With no server, the classes are this program's own.`,
		Example: `  kin describe logfile
  kin describe /objects/log --json
  kin describe logfile --layout`,
		Args:              arguments("CLASS or PATH"),
		ValidArgsFunction: completeArguments(completeClassOrPath),
	}
	asJSON := jsonFlag(cmd)
	layout := cmd.Flags().Bool("layout", false, "show the class's Go fields and Objective-C encodings instead")
	instantiate := cmd.Flags().Bool("instantiate", false, "let QEMU make an instance to list a class's properties, which can abort it")
	return classCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		name, p := args[0], newPage(cmd)
		if *layout && !r.isKin() {
			return r.lacks(qmp.DescribeClass.Name())
		}
		// An object's layout is that of its class, with the properties that only it has.
		reportClass := func(name string, ofObject ...qmp.Property) error {
			class, err := r.describeClass(ctx, name, *instantiate)
			class.Properties = append(class.Properties, slices.DeleteFunc(ofObject, func(p qmp.Property) bool { return p.Declarer != "" })...)
			if *layout {
				return report(p, class, err, *asJSON, printLayout)
			}
			return report(p, class, err, *asJSON, r.printClass)
		}
		var noClass error
		if !strings.Contains(name, "/") {
			types, err := r.conn().Types(ctx)
			if err != nil {
				return err
			}
			if _, noClass = types.Find(name); noClass == nil {
				return reportClass(name)
			}
		}
		if r.address == "" {
			return cmp.Or(noClass, errNoServer)
		}
		object, err := r.source().Object(ctx, qmp.PathArgs{Path: name})
		if noClass != nil && qom.IsRefusal(err) {
			err = fmt.Errorf("%w, and %w", noClass, err)
		}
		if err == nil && *layout {
			return reportClass(object.Type, object.Properties...)
		}
		return report(p, object, err, *asJSON, printObject)
	})
}

func report[T any](p *page, x T, err error, asJSON bool, print func(*page, T)) error {
	if err != nil {
		return err
	}
	if asJSON {
		return printJSON(p.stream, x)
	}
	print(p, x)
	return p.Flush()
}

// classCommand is remoteCommand for a command that, given no server, asks about
// the classes of this program. The remote then has no address.
func classCommand(cmd *cobra.Command, run func(context.Context, *remote, []string) error) *cobra.Command {
	runRemotely := remoteCommand(cmd, run).RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if setting(cmd, "connect") != "" {
			return runRemotely(cmd, args)
		}
		return withOwnServer(cmd, func(r *remote) error { return run(cmd.Context(), r, args) })
	}
	return cmd
}

// withOwnServer calls f with a connection to an empty tree in this process.
func withOwnServer(cmd *cobra.Command, f func(*remote) error) error {
	root := kin.NewRoot()
	defer root.Release()
	client, err := qmp.NewServer(root).Connect(cmd.Context())
	if err != nil {
		return err
	}
	defer client.Close()
	return f(&remote{Client: client, cmd: cmd, timeout: defaultTimeout})
}

// describeClass lists the properties of one of QEMU's classes only if it may instantiate it.
func (r *remote) describeClass(ctx context.Context, name string, instantiate bool) (qmp.Class, error) {
	c, err := r.source().Class(ctx, qmp.TypeArgs{Typename: name})
	if err != nil || r.isKin() || c.Interface {
		return c, err
	}
	if !instantiate {
		fmt.Fprintln(r.cmd.ErrOrStderr(), "properties are left out: to list them QEMU makes an instance, which can abort it (--instantiate does so)")
		return c, nil
	}
	command := qmp.QOMListProperties
	if slices.Contains(c.Ancestry, "device") && !c.Abstract {
		command = qmp.DeviceListProperties // which gives the defaults
	}
	list, err := ask(ctx, r, command, qmp.TypeArgs{Typename: name})
	c.Properties = qom.Properties(list)
	return c, err
}

// words joins the strings that are not empty.
func words(separator string, list ...string) string {
	var kept []string
	for _, s := range list {
		if s != "" {
			kept = append(kept, s)
		}
	}
	return strings.Join(kept, separator)
}

func when(condition bool, s string) string {
	if condition {
		return s
	}
	return ""
}

func classKind(c qmp.ClassSummary) string {
	if c.Interface {
		return "interface"
	}
	return when(c.Abstract, "abstract")
}

func (r *remote) printClass(p *page, c qmp.Class) {
	kind := "class"
	if c.Interface {
		kind = "interface"
	} else if c.Abstract {
		kind = "abstract class"
	}
	p.line(span{bold, c.Name}, span{plain, " "}, span{cyan, "(" + words(", ", kind, when(c.UserCreatable && !c.Interface, "user-creatable")) + ")"})
	p.facts(c.Doc,
		"ancestry", when(len(c.Ancestry) > 1, strings.Join(c.Ancestry, " → ")),
		"interfaces", strings.Join(c.Interfaces, ", "),
		"subclasses", strings.Join(c.Subclasses, ", "),
		"implementers", strings.Join(c.Implementers, ", "),
		"module", c.Module,
		"size", when(c.Size > 0, fmt.Sprintf("%d bytes, aligned to %d", c.Size, c.Align)),
		"instances", when(r.address != "" && !c.Abstract && !c.Interface, strconv.Itoa(c.Instances)))
	p.properties(c.Name, "", c.Properties)
	p.methods("Methods", c.Name, c.Methods)
	p.methods("Class methods", c.Name, c.ClassMethods)
	p.signals(c.Signals)
}

var importDirectory = regexp.MustCompile(`[\w.~-]+/`)

func printLayout(p *page, c qmp.Class) {
	p.line(span{bold, c.Name}, span{cyan, when(c.Size > 0, fmt.Sprintf(" (%d bytes, aligned to %d)", c.Size, c.Align))})
	var fields, encodings [][]span
	if len(c.Fields) > 0 {
		fields = append(fields, []span{{faint, "OFFSET"}, {faint, "  SIZE"}, {faint, "NAME"}, {faint, "TYPE"}, {faint, "ENCODING"}})
	}
	for _, f := range c.Fields {
		fields = append(fields, []span{{plain, fmt.Sprintf("%6d", f.Offset)}, {plain, fmt.Sprintf("%6d", f.Size)},
			{plain, f.Name}, {cyan, importDirectory.ReplaceAllString(f.Type, "")}, {green, f.Encoding}})
	}
	add := func(kind, name, encoding string) {
		encodings = append(encodings, []span{{faint, kind}, {plain, name}, {green, encoding}})
	}
	for _, prop := range c.Properties {
		add("property", prop.Name, prop.Encoding)
	}
	for _, m := range c.Methods {
		add("method", m.Name, m.Encoding)
	}
	for _, m := range c.ClassMethods {
		add("class method", m.Name, m.Encoding)
	}
	for _, s := range c.Signals {
		add("signal", s.Name, s.Encoding)
	}
	p.section("Fields", fields)
	p.section("Encodings", encodings)
}

func printObject(p *page, o qmp.Object) {
	p.line(span{bold, o.Path}, span{plain, " "}, span{cyan, "(" + o.Type + ")"})
	var health, cause string
	if o.Health != nil {
		health, cause = describeCondition(*o.Health), o.Health.Cause
	}
	p.facts(o.Doc,
		"ancestry", strings.Join(o.Ancestry, " → "),
		"interfaces", strings.Join(o.Interfaces, ", "),
		"state", o.State,
		"health", health,
		"cause", cause,
		"below it", o.Below,
		"children", when(o.Children > 0, strconv.Itoa(o.Children)))
	p.properties(o.Type, o.Path, o.Properties)
	p.methods("Methods", o.Type, o.Methods)
	p.signals(o.Signals)
	var holders [][]span
	for _, link := range o.LinkedFrom {
		holders = append(holders, []span{{magenta, link.From}, {plain, link.Property}})
	}
	p.section("Linked from", holders)
}

// facts prints documentation, then those pairs of name and value that have a value.
func (p *page) facts(doc string, pairs ...string) {
	for line := range strings.Lines(doc) {
		p.line(span{plain, strings.TrimSuffix(line, "\n")})
	}
	var rows [][]span
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			rows = append(rows, []span{{faint, pairs[i]}, {plain, pairs[i+1]}})
		}
	}
	p.section("", rows)
}

func (p *page) section(title string, rows [][]span) {
	if len(rows) > 0 {
		if p.line(); title != "" {
			p.line(span{bold, title + ":"})
		}
		p.table("  ", rows)
	}
}

func inherited(class, declarer string) string {
	return when(declarer != "" && declarer != class, "from "+declarer)
}

// properties lists those of a class, with values if path names an object of it.
func (p *page) properties(class, path string, properties []qmp.Property) {
	var rows [][]span
	for _, prop := range properties {
		if prop.Name == "type" {
			continue
		}
		var value span
		if path != "" {
			shown := property{label: prop.Type, value: prop.Value, unreadable: when(prop.Error != "", reason(prop.Error, path, prop.Name))}
			if prop.Secret {
				shown.unreadable = visit.ErrSecret.Error()
			}
			value = shown.show()
		}
		traits := words(", ",
			when(prop.Live, "live"), when(prop.Role == "computed" || prop.Role == "alias", prop.Role),
			when(prop.ReadOnly, "read-only"), constraints(prop.Field), inherited(class, prop.Declarer))
		rows = appendField(rows, "", prop.Field, value, traits)
	}
	p.section("Properties", rows)
}

func (p *page) methods(title, class string, methods []qmp.Method) {
	var rows [][]span
	for _, m := range methods {
		signature := m.Name + "(" + parameters(m.In) + ")"
		if m.Out != nil {
			signature += " → " + typeName(m.Out)
		}
		traits := words(", ", when(m.Remote, "remote"), when(m.Optional, "not implemented"), when(m.Wrappers > 0, count(m.Wrappers, "wrapper", "wrappers")), inherited(class, m.Declarer))
		rows = appendDoc(append(rows, []span{{plain, signature}, {faint, traits}}), "", m.Doc)
	}
	p.section(title, rows)
}

func (p *page) signals(signals []qmp.Signal) {
	var rows [][]span
	for _, s := range signals {
		rows = appendDoc(append(rows, []span{{plain, s.Name + "(" + parameters(s.Data) + ")"}}), "", s.Doc)
	}
	p.section("Signals", rows)
}

func appendDoc(rows [][]span, indent, doc string) [][]span {
	for line := range strings.Lines(doc) {
		rows = append(rows, []span{{faint, indent + "    " + strings.TrimSuffix(line, "\n")}})
	}
	return rows
}

// appendField adds the rows of a property and of the members within it.
func appendField(rows [][]span, indent string, f qmp.Field, value span, traits string) [][]span {
	rows = append(rows, []span{{plain, indent + f.Name}, {cyan, f.Type}, value, {yellow, traits}})
	rows = appendDoc(rows, indent, f.Doc)
	for f.Elem != nil {
		f = *f.Elem
	}
	for _, m := range f.Members {
		m.Name = "." + m.Name
		rows = appendField(rows, indent+"  ", m, span{}, constraints(m))
	}
	return rows
}

func constraints(f qmp.Field) string {
	var def string
	if f.Default != nil {
		def = "default " + cmp.Or(*f.Default, `""`)
	}
	rules := f
	for rules.Elem != nil && rules.Enum == nil {
		rules = *rules.Elem
	}
	return words(", ", when(f.Required, "required"), when(f.Secret, "secret"), def,
		when(f.Min+f.Max != "", "range "+f.Min+".."+f.Max), when(rules.Enum != nil, "one of "+strings.Join(rules.Enum, "|")))
}

func typeName(f *qmp.Field) string {
	if f.Members != nil {
		return "{" + parameters(f) + "}"
	}
	return f.Type
}

func parameters(f *qmp.Field) string {
	if f == nil {
		return ""
	}
	if f.Members == nil {
		return f.Type
	}
	var list []string
	for _, m := range f.Members {
		list = append(list, m.Name+" "+m.Type)
	}
	return strings.Join(list, ", ")
}
