package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/kin/kin/internal/qom"
	"github.com/kin/kin/qmp"
	"github.com/kin/kin/visit"
)

const defaultInterval = time.Second

func newWatchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "watch PATH [PROP | SIGNAL]",
		Short: "Print changes as they happen",
		Long: `Print a line for each change to an object's properties, state and children and
to the health at and below it, or to one property, or for each pulse of a signal.
It ends when the object is removed or rebuilt, after --count lines, or at an interrupt.

QEMU announces no changes, so there the values are polled.`,
		Example: `  kin watch /objects/log level
  kin watch / --recursive --json
  kin watch cache hits --poll 200ms`,
		Args:              arguments("PATH", "[PROP]"),
		ValidArgsFunction: completeArguments(completePath, completeWatchable),
	}
	recursive := cmd.Flags().BoolP("recursive", "r", false, "watch everything below PATH too")
	initial := cmd.Flags().Bool("initial", false, "begin with the value of PROP")
	limit := cmd.Flags().UintP("count", "n", 0, "end after `N` changes")
	poll := cmd.Flags().Duration("poll", 0, "compare values at this `interval`, for properties that announce no change")
	asJSON := cmd.Flags().Bool("json", false, "print a line of JSON for each change")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) (err error) {
		what := qmp.WatchArgs{Property: append(args, "")[1], Subtree: *recursive, Initial: *initial}
		switch {
		case what.Subtree && what.Property != "":
			return usageErrorf("--recursive takes no PROP")
		case what.Initial && what.Property == "":
			return usageErrorf("--initial needs PROP")
		case *poll < 0:
			return usageErrorf("--poll must be positive")
		case *poll == 0 && !r.isKin():
			*poll = defaultInterval
		}
		if what.Path, err = r.source().Canonical(ctx, args[0]); err != nil {
			return err
		}
		next, err := r.changes(ctx, what, *poll)
		if err != nil {
			return err
		}
		how := ""
		if *poll > 0 {
			how = fmt.Sprintf(", polling every %v", *poll)
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "watching %s%s\n", escape(what.Path), how)
		p := newPage(cmd)
		for n := uint(0); *limit == 0 || n < *limit; n++ {
			change, err := next(ctx)
			if err != nil {
				return unlessInterrupted(ctx, err)
			}
			if *asJSON {
				err = printJSONLine(cmd.OutOrStdout(), timedChange{change.Time, change})
			} else {
				err = p.change(change)
			}
			if err != nil || change.Kind == qmp.ChangeRemoved && change.Path == what.Path {
				return err
			}
		}
		return nil
	})
}

// unlessInterrupted drops the error of a command whose normal end is an interrupt.
func unlessInterrupted(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}

type timedChange struct {
	At time.Time `kin:"time"`
	qmp.Change
}

func (p *page) change(c qmp.Change) error {
	spans := []span{{faint, c.Time.Local().Format("15:04:05.000")}, {plain, " "}, {bold, c.Path}, {plain, " "}}
	value := (&property{value: c.Value}).show()
	if c.Length > 0 {
		value = span{faint, fmt.Sprintf("<%d objects>", c.Length)}
	}
	switch c.Kind {
	case qmp.ChangeValue:
		spans = append(spans, span{plain, c.Name}, span{faint, " = "}, value)
	case qmp.ChangeSignal:
		spans = append(spans, span{plain, c.Name}, span{faint, " emitted "}, value)
	case qmp.ChangeAdded:
		spans = append(spans, span{green, "added "}, span{cyan, "(" + c.Type + ")"})
	case qmp.ChangeRemoved:
		spans = append(spans, span{red, "removed "}, span{cyan, "(" + c.Type + ")"})
	case qmp.ChangeState:
		spans = append(spans, span{yellow, "is " + c.State})
	case qmp.ChangeHealth:
		h := cmp.Or(c.Health, new(qmp.Health))
		spans = append(spans, span{conditionStyle(h.Condition), "is " + h.Condition}, span{plain, when(h.Cause != "", ": "+h.Cause)})
	case qmp.ChangeGap:
		spans = append(spans[:2], span{red, fmt.Sprintf("fell behind: %d changes were lost", c.Dropped)})
	default:
		spans = append(spans, span{plain, string(c.Kind)})
	}
	p.line(spans...)
	return p.Flush()
}

// A changeSource waits for the next change.
type changeSource func(context.Context) (qmp.Change, error)

// changes begins a watch, which lasts as long as the connection.
func (r *remote) changes(ctx context.Context, what qmp.WatchArgs, poll time.Duration) (changeSource, error) {
	if poll > 0 {
		return r.pollChanges(ctx, what, poll)
	}
	if what.Property != "" {
		o, err := ask(ctx, r, qmp.DescribeObject, qmp.PathArgs{Path: what.Path})
		if err != nil {
			return nil, err
		}
		for _, s := range o.Signals {
			if s.Name == what.Property {
				what = qmp.WatchArgs{Path: what.Path, Signal: s.Name}
			}
		}
	}
	ctx, cancel := r.patience(ctx)
	defer cancel()
	w, err := r.Watch(ctx, what)
	if err != nil {
		return nil, r.explain("kin-watch", err)
	}
	return w.Next, nil
}

func (r *remote) pollChanges(ctx context.Context, what qmp.WatchArgs, interval time.Duration) (changeSource, error) {
	if what.Property != "" {
		if _, err := r.conn().Label(ctx, what.Path, what.Property); err != nil {
			return nil, err
		}
	}
	last, err := r.sample(ctx, what)
	if err != nil {
		return nil, err
	}
	var pending []qmp.Change
	if what.Initial {
		pending = append(pending, qmp.Change{Kind: qmp.ChangeValue, Path: last.path, Name: what.Property, Value: last.properties[0].value, Time: time.Now()})
	}
	return func(ctx context.Context) (qmp.Change, error) {
		for len(pending) == 0 {
			if err := r.pause(ctx, interval); err != nil {
				return qmp.Change{}, err
			}
			now, err := r.sample(ctx, what)
			if qom.IsRefusal(err) {
				return qmp.Change{Kind: qmp.ChangeRemoved, Path: last.path, Type: last.class, Time: time.Now()}, nil
			} else if err != nil {
				return qmp.Change{}, err
			}
			last, pending = now, differences(last, now)
		}
		change := pending[0]
		pending = pending[1:]
		return change, nil
	}, nil
}

// pause waits, unless ctx or the connection ends first.
func (r *remote) pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-r.Done():
		return r.Err()
	case <-time.After(d):
		return nil
	}
}

// sample reads what a watch covers. It is refused only if the object has gone.
func (r *remote) sample(ctx context.Context, what qmp.WatchArgs) (*object, error) {
	switch {
	case what.Subtree:
		return r.readTree(ctx, what.Path, anyDepth, allValues)
	case what.Property == "":
		o, err := r.readTree(ctx, what.Path, 1, allValues)
		if err == nil {
			for _, child := range o.children {
				child.properties = nil
			}
		}
		return o, err
	}
	value, valueErr := r.value(ctx, what.Path, what.Property)
	p := property{name: what.Property}
	if valueErr == nil {
		p.value = &value
	} else if !qom.IsRefusal(valueErr) {
		return nil, valueErr
	}
	class, err := ask(ctx, r, qmp.QOMGet, qmp.PropertyArgs{Path: what.Path, Property: "type"})
	return &object{path: what.Path, class: class.Text, properties: []property{p}}, err
}

// differences returns the changes that lead from one copy of a tree to another.
func differences(old, now *object) (changes []qmp.Change) {
	at, before := time.Now(), map[string]*object{}
	for o := range old.all() {
		before[o.path] = o
	}
	for o := range now.all() {
		was := before[o.path]
		if was == nil || was.class != o.class {
			changes = append(changes, qmp.Change{Kind: qmp.ChangeAdded, Path: o.path, Type: o.class, Time: at})
			continue
		}
		delete(before, o.path)
		values := map[string]*visit.Node{}
		for _, p := range was.properties {
			values[p.name] = p.value
		}
		for _, p := range o.properties {
			if v := values[p.name]; (v == nil) != (p.value == nil) || v != nil && !v.Equal(*p.value) {
				changes = append(changes, qmp.Change{Kind: qmp.ChangeValue, Path: o.path, Name: p.name, Value: p.value, Time: at})
			}
		}
	}
	var removed []qmp.Change
	for o := range old.all() {
		if before[o.path] != nil {
			removed = append(removed, qmp.Change{Kind: qmp.ChangeRemoved, Path: o.path, Type: o.class, Time: at})
		}
	}
	return append(removed, changes...)
}
