package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kin/kin/internal/plaintext"
	"github.com/kin/kin/internal/qom"
	"github.com/kin/kin/internal/spell"
	"github.com/kin/kin/qmp"
)

// completionTimeout keeps a busy server from freezing the shell.
const completionTimeout = 2 * time.Second

// A completer returns candidates for the word after args, each perhaps followed
// by a tab and a description. It has no way to report an error.
type completer func(ctx context.Context, r *remote, args []string, word string) []string

func candidate(name, description string) string {
	if strings.ContainsFunc(name, plaintext.IsControl) {
		return "" // it would break the protocol with the shell
	}
	return words("\t", name, escape(description))
}

func bareName(candidate string) string {
	name, _, _ := strings.Cut(candidate, "\t")
	return name
}

func hint(name string, candidates []string) string {
	for i, c := range candidates {
		candidates[i] = bareName(c)
	}
	return spell.Hint(name, slices.Values(candidates))
}

// completeArguments completes each argument by its own completer.
func completeArguments(completers ...completer) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, word string) ([]string, cobra.ShellCompDirective) {
		if len(args) >= len(completers) {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return completeFlag(completers[len(args)])(cmd, args, word)
	}
}

func completeFlag(complete completer) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, word string) (list []string, directive cobra.ShellCompDirective) {
		ctx := cmd.Root().Context()
		if setting(cmd, "connect") == "" {
			cmd.SetContext(ctx)
			withOwnServer(cmd, func(r *remote) error {
				list = complete(ctx, r, args, word)
				return nil
			})
		} else if r, err := remoteOf(cmd); err == nil {
			if setting(cmd, "timeout") == "" {
				r.timeout = completionTimeout
			}
			if r.Client, err = r.dial(ctx); err == nil {
				defer r.Close()
				list = complete(ctx, r, args, word)
			}
		}
		list = slices.DeleteFunc(list, func(c string) bool { return c == "" || !strings.HasPrefix(c, word) })
		if directive = cobra.ShellCompDirectiveNoFileComp; slices.ContainsFunc(list, unfinished) {
			directive |= cobra.ShellCompDirectiveNoSpace
		}
		return list, directive
	}
}

func unfinished(candidate string) bool {
	name := bareName(candidate)
	return strings.HasSuffix(name, "/") || strings.HasSuffix(name, "=")
}

// completePath offers children. One that has its own ends in a slash.
func completePath(ctx context.Context, r *remote, _ []string, word string) (list []string) {
	dir := word[:strings.LastIndexByte(word, '/')+1]
	if word == "" {
		dir = "/"
	} else if dir == "" { // a partial path: any object's name will do
		root, err := r.readTree(ctx, "/", anyDepth, noValues)
		if err != nil {
			return nil
		}
		for o := range root.all() {
			list = append(list, candidate(o.name+when(len(o.children) > 0, "/"), o.class))
		}
		slices.Sort(list)
		return slices.CompactFunc(list, func(a, b string) bool { return bareName(a) == bareName(b) })
	}
	members, _ := ask(ctx, r, qmp.QOMList, qmp.PathArgs{Path: dir})
	p := &pipeline{remote: r}
	for _, m := range members {
		class, isChild := qom.Labelled("child", m.Type)
		if path := dir + m.Name; isChild && strings.HasPrefix(path, word) {
			enqueue(p, qmp.QOMList, qmp.PathArgs{Path: path}, func(below []qmp.PropertyInfo, refusal *qmp.Error) error {
				if refusal == nil {
					parent := slices.ContainsFunc(below, func(m qmp.PropertyInfo) bool { return strings.HasPrefix(m.Type, "child<") })
					list = append(list, candidate(path+when(parent, "/"), class))
				}
				return nil
			})
		}
	}
	p.drain(ctx)
	return list
}

func completeClass(ctx context.Context, r *remote, _ []string, _ string) (list []string) {
	x, _ := r.conn().Types(ctx)
	for _, c := range x.Sorted() {
		list = append(list, candidate(c.Name, ""))
	}
	return list
}

func completeClassOrPath(ctx context.Context, r *remote, args []string, word string) []string {
	if strings.Contains(word, "/") {
		return completePath(ctx, r, args, word)
	}
	return completeClass(ctx, r, args, word)
}

func completeProperty(ctx context.Context, r *remote, args []string, _ string) (list []string) {
	members, _ := ask(ctx, r, qmp.QOMList, qmp.PathArgs{Path: args[0]})
	for _, p := range qom.Properties(members) {
		list = append(list, candidate(p.Name, words(": ", p.Type, p.Doc)))
	}
	return list
}

// described returns the object at args[0], or nothing if the server is not kin.
func described(ctx context.Context, r *remote, args []string) qmp.Object {
	o, _ := ask(ctx, r, qmp.DescribeObject, qmp.PathArgs{Path: args[0]})
	return o
}

func completeSettable(ctx context.Context, r *remote, args []string, word string) (list []string) {
	if !r.isKin() {
		return completeProperty(ctx, r, args, word)
	}
	for _, p := range described(ctx, r, args).Properties {
		if p.Live && !p.ReadOnly {
			list = append(list, candidate(p.Name, words(": ", p.Type, p.Doc)))
		}
	}
	return list
}

func completeWatchable(ctx context.Context, r *remote, args []string, word string) []string {
	list := completeProperty(ctx, r, args, word)
	for _, s := range described(ctx, r, args).Signals {
		list = append(list, candidate(s.Name, words(": ", "signal", s.Doc)))
	}
	return list
}

func completeMethod(ctx context.Context, r *remote, args []string, _ string) (list []string) {
	class, _ := ask(ctx, r, qmp.DescribeClass, qmp.TypeArgs{Typename: args[0]})
	for _, m := range append(described(ctx, r, args).Methods, class.ClassMethods...) {
		if m.Remote {
			list = append(list, candidate(m.Name, m.Doc))
		}
	}
	return list
}

func completeValue(ctx context.Context, r *remote, args []string, word string) (list []string) {
	switch label, _ := r.conn().Label(ctx, args[0], args[1]); {
	case label == "bool":
		return []string{"on", "off"}
	case qom.RefersTo("link", label):
		return completePath(ctx, r, nil, word)
	}
	for _, p := range described(ctx, r, args).Properties {
		if p.Name == args[1] {
			for _, value := range p.Enum {
				list = append(list, candidate(value, ""))
			}
		}
	}
	return list
}

func completeDeletable(ctx context.Context, r *remote, _ []string, word string) (list []string) {
	if strings.Contains(word, "/") {
		return completePath(ctx, r, nil, word)
	}
	for _, container := range []string{objectsPath, devicesPath} {
		members, _ := ask(ctx, r, qmp.QOMList, qmp.PathArgs{Path: container})
		for _, m := range members {
			if class, ok := qom.Labelled("child", m.Type); ok {
				list = append(list, candidate(m.Name, class))
			}
		}
	}
	return list
}

// creationOptions lists what add can set on a class. It has QEMU make no
// instance, and so knows nothing of QEMU's devices.
func (r *remote) creationOptions(ctx context.Context, class string) ([]qmp.PropertyInfo, error) {
	if r.isKin() {
		return ask(ctx, r, qmp.QOMListProperties, qmp.TypeArgs{Typename: class})
	}
	return r.conn().ObjectOptions(ctx, class)
}

// completeSpec completes the class of add, and then its properties.
var completeSpec = completeFlag(func(ctx context.Context, r *remote, args []string, _ string) (list []string) {
	if len(args) > 0 {
		class, _, _ := strings.Cut(args[0], ",")
		members, _ := r.creationOptions(ctx, class)
		for _, p := range qom.Properties(members) {
			if p.Name != "type" {
				list = append(list, candidate(p.Name+"=", words(": ", p.Type, p.Doc)))
			}
		}
		return append(list, "id=")
	}
	for _, base := range []string{"user-creatable", when(!r.isKin(), "device")} {
		types, _ := ask(ctx, r, qmp.QOMListTypes, qmp.ListTypesArgs{Implements: &base})
		for _, t := range types {
			list = append(list, candidate(t.Name, ""))
		}
	}
	return list
})
