package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/kin/kin/inspect"
	"github.com/kin/kin/internal/qom"
	"github.com/kin/kin/qmp"
)

func newClassesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "classes [CLASS]",
		Short: "Show the class hierarchy, with instance counts and sizes",
		Long: `Show the hierarchy of all classes, or of those that derive from CLASS.

LIVE counts the instances of a class itself, ALL adds its subclasses', and SIZE
is the bytes in one. With no server, the classes are this program's own.

--watch shows which counts have grown since it began: the way to find a leak.`,
		Example: `  kin classes --used
  kin classes device --mermaid
  kin classes --watch --interval 5s`,
		Args:              arguments("[CLASS]"),
		ValidArgsFunction: completeArguments(completeClass),
	}
	used := cmd.Flags().BoolP("used", "u", false, "leave out classes that have no instances")
	watch := cmd.Flags().BoolP("watch", "w", false, "follow the counts that change")
	interval := cmd.Flags().Duration("interval", defaultInterval, "how often --watch counts")
	format := addFormatFlags(cmd)
	cmd.MarkFlagsMutuallyExclusive("watch", "dot", "mermaid")
	return classCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		if r.address == "" && (*used || *watch) {
			return errNoServer
		}
		if *interval <= 0 {
			return usageErrorf("--interval must be positive")
		}
		read := func(ctx context.Context) (qom.Classes, error) { return r.classes(ctx, append(args, "")[0]) }
		if *watch {
			return unlessInterrupted(ctx, r.watchCounts(ctx, read, *interval, *format.json))
		}
		x, err := read(ctx)
		if err != nil {
			return err
		}
		h := newHierarchy(x)
		if *used {
			maps.DeleteFunc(x, func(name string, _ qmp.ClassSummary) bool { return h.totals[name] == 0 })
			h = newHierarchy(x)
		}
		if format.diagram() {
			return format.draw(cmd.OutOrStdout(), classGraph(x))
		}
		return report(newPage(cmd), x.Sorted(), nil, *format.json, func(p *page, _ []qmp.ClassSummary) { h.print(p, r.address != "") })
	})
}

// classes returns the classes that derive from base, or all if it is "".
func (r *remote) classes(ctx context.Context, base string) (qom.Classes, error) {
	list, err := r.source().Classes(ctx, qmp.Empty{})
	x := qom.Classes{}
	for _, c := range list {
		x[c.Name] = c
	}
	if err != nil || base == "" {
		return x, err
	}
	wanted, err := r.implementers(ctx, base)
	maps.DeleteFunc(x, func(name string, _ qmp.ClassSummary) bool { return !wanted[name] && name != base })
	return x, err
}

func classGraph(x qom.Classes) *inspect.Graph {
	var g inspect.Graph
	for _, c := range x.Sorted() {
		detail := words(", ", classKind(c), when(c.Instances > 0, count(c.Instances, "instance", "instances")))
		g.Nodes = append(g.Nodes, inspect.Node{ID: c.Name, Name: c.Name, Detail: detail, Abstract: c.Abstract || c.Interface})
		if _, ok := x[c.Parent]; ok {
			g.Edges = append(g.Edges, inspect.Edge{From: c.Parent, To: c.Name, Kind: inspect.SubclassEdge})
		}
	}
	return &g
}

type hierarchy struct {
	subclasses map[string][]qmp.ClassSummary // under "" those whose parent is not shown
	totals     map[string]int                // instances, with those of subclasses
}

func newHierarchy(x qom.Classes) *hierarchy {
	h := &hierarchy{map[string][]qmp.ClassSummary{}, map[string]int{}}
	for _, c := range x.Sorted() {
		if c.Name != "" {
			parent := x[c.Parent].Name
			h.subclasses[parent] = append(h.subclasses[parent], c)
		}
	}
	slices.SortStableFunc(h.subclasses[""], func(a, b qmp.ClassSummary) int {
		return cmp.Compare(when(a.Interface, "last"), when(b.Interface, "last"))
	})
	h.total("")
	return h
}

func (h *hierarchy) total(name string) (n int) {
	for _, c := range h.subclasses[name] {
		h.totals[c.Name] = c.Instances + h.total(c.Name)
		n += h.totals[c.Name]
	}
	return n
}

// number right-aligns n, and leaves zero faint.
func number(n int) span {
	if n == 0 {
		return span{faint, fmt.Sprintf("%6s", "-")}
	}
	return span{plain, fmt.Sprintf("%6d", n)}
}

func (h *hierarchy) print(p *page, counts bool) {
	sizes := slices.ContainsFunc(h.subclasses[""], func(c qmp.ClassSummary) bool { return c.Size > 0 })
	row := func(name, live, all, size, notes span) []span {
		if !counts {
			live, all = span{}, span{}
		}
		if !sizes {
			size = span{}
		}
		return []span{live, all, size, name, notes}
	}
	rows := [][]span{row(span{bold, "CLASS"}, span{bold, "  LIVE"}, span{bold, "   ALL"}, span{bold, "  SIZE"}, span{})}
	var add func(c qmp.ClassSummary, lead, indent string)
	add = func(c qmp.ClassSummary, lead, indent string) {
		notes := words(", ", classKind(c), when(c.Module != "", "module "+c.Module))
		rows = append(rows, row(span{plain, lead + c.Name}, number(c.Instances), number(h.totals[c.Name]), number(c.Size), span{faint, notes}))
		for i, sub := range h.subclasses[c.Name] {
			lead, below := branch(indent, i == len(h.subclasses[c.Name])-1)
			add(sub, lead, below)
		}
	}
	for _, c := range h.subclasses[""] {
		add(c, "", "")
	}
	p.table("", rows)
}

// A growth is a class's count, and how it has changed.
type growth struct {
	Time      time.Time
	Class     string
	Instances int
	Change    int // since the previous count
	Growth    int // since the first
}

// growths lists the classes of either count, those that grew most first.
func growths(first, last, now qom.Classes) (list []growth) {
	at, names := time.Now(), maps.Clone(last)
	maps.Copy(names, now)
	for name := range names {
		n := now[name].Instances
		list = append(list, growth{at, name, n, n - last[name].Instances, n - first[name].Instances})
	}
	slices.SortFunc(list, func(a, b growth) int {
		return cmp.Or(b.Growth-a.Growth, b.Instances-a.Instances, qom.CompareNames(a.Class, b.Class))
	})
	return list
}

func signed(n int) span {
	switch {
	case n > 0:
		return span{red, fmt.Sprintf("%+6d", n)}
	case n < 0:
		return span{green, fmt.Sprintf("%+6d", n)}
	}
	return number(0)
}

// watchCounts redraws a table on a terminal, and elsewhere prints each change.
func (r *remote) watchCounts(ctx context.Context, read func(context.Context) (qom.Classes, error), interval time.Duration, asJSON bool) error {
	first, err := read(ctx)
	if err != nil {
		return err
	}
	p, began := newPage(r.cmd), time.Now()
	fmt.Fprintf(r.cmd.ErrOrStderr(), "counting instances every %v\n", interval)
	for last, now := first, first; ; {
		list := growths(first, last, now)
		if !asJSON && isTerminal(p.stream) {
			p.growthTable(list, time.Since(began))
			list = nil
		}
		for _, g := range list {
			if g.Change != 0 && asJSON {
				err = printJSONLine(p, g)
			} else if g.Change != 0 {
				p.line(span{faint, g.Time.Format(time.TimeOnly)}, span{plain, " "}, span{bold, g.Class},
					span{plain, fmt.Sprintf(" %d (%+d, %+d since the start)", g.Instances, g.Change, g.Growth)})
			}
		}
		if err := cmp.Or(err, p.Flush()); err != nil {
			return err
		}
		if err := r.pause(ctx, interval); err != nil {
			return err
		}
		last = now
		if now, err = read(ctx); err != nil {
			return err
		}
	}
}

func (p *page) growthTable(list []growth, elapsed time.Duration) {
	_, height := terminalSize(p.stream)
	rows := [][]span{{{bold, "  LIVE"}, {bold, "GROWTH"}, {bold, "LATEST"}, {bold, "CLASS"}}}
	for _, g := range list {
		if (g.Instances != 0 || g.Growth != 0) && len(rows) < cmp.Or(height, 24)-3 {
			rows = append(rows, []span{number(g.Instances), signed(g.Growth), signed(g.Change), {plain, g.Class}})
		}
	}
	p.WriteString("\x1b[H\x1b[J") // home, and clear the screen
	p.line(span{faint, fmt.Sprintf("Instances, and their growth in %v", elapsed.Round(time.Second))})
	p.line()
	p.table("", rows)
}
