package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kin/kin/visit/jsonvisit"
)

// An Action is what a step of a [Plan] does.
type Action string

// The actions.
const (
	Add     Action = "add"     // create an object or load a module
	Replace Action = "replace" // build a successor, switch to it and retire the original
	Remove  Action = "remove"  // retire an object or unload a module
	Update  Action = "update"  // change a live property, a link or a list in place
	Restart Action = "restart" // rebuild a failed object as it is, once the rest has taken effect
	Keep    Action = "keep"    // change nothing; in a plan, a value that was set by hand
)

// EnumValues lists the actions.
func (Action) EnumValues() []string {
	return []string{"add", "replace", "remove", "update", "restart", "keep"}
}

// A Plan says what an apply would do, or did. It holds no secret.
type Plan struct {
	Revision uint64 `kin:"revision" doc:"that it was planned against or, once applied, that it led to"`
	Applied  bool   `kin:"applied" doc:"whether it took effect"`
	Steps    []Step `kin:"steps"`

	Hints []string `kin:"hints,optional" doc:"values that are allowed but may not be meant"`

	Draining []string `kin:"draining,optional" doc:"once applied, the old objects that are still going down, and what each waits for"`
	Failed   []string `kin:"failed,optional" doc:"once applied, the objects that have failed, and why"`
	Trial    *Trial   `kin:"trial" doc:"if it was applied, and must be confirmed"`
}

// A Step is one line of a [Plan].
type Step struct {
	Action   Action `kin:"action"`
	Path     string `kin:"path,optional" doc:"of the object"`
	Module   string `kin:"module,optional" doc:"the module's id, for a step without a path"`
	Type     string `kin:"type,optional" doc:"the object's class"`
	Property string `kin:"property,optional"`
	Old      string `kin:"old,optional" doc:"the running value, abridged"`
	New      string `kin:"new,optional" doc:"the document's value, abridged"`
	Reason   string `kin:"reason,optional"`
	Values   string `kin:"values,optional" doc:"of a replacement: a line for each value that the document changes, with the old and the new"`
}

// Empty reports whether the plan changes nothing.
func (p *Plan) Empty() bool {
	return !slices.ContainsFunc(p.Steps, func(s Step) bool { return s.Action != Keep })
}

// changes reports whether the plan makes a revision.
func (p *Plan) changes() bool {
	return slices.ContainsFunc(p.Steps, func(s Step) bool { return s.Action != Keep && s.Action != Restart })
}

// totals counts the steps of each action. A nil plan has none.
func (p *Plan) totals() map[Action]int {
	totals := map[Action]int{}
	if p != nil {
		for _, s := range p.Steps {
			totals[s.Action]++
		}
	}
	return totals
}

// String returns a line for each step.
func (p *Plan) String() string {
	var b strings.Builder
	for _, s := range p.Steps {
		b.WriteString(s.String() + "\n")
	}
	return b.String()
}

// String describes the step on one line, with control characters escaped.
func (s Step) String() string {
	return printable(fmt.Sprintf("%-7s %s%s", s.Action, cmp.Or(s.Path, "module "+s.Module), s.detail()))
}

// detail is what follows the step's subject.
func (s Step) detail() (line string) {
	switch {
	case s.Action == Keep:
		line += fmt.Sprintf(" %s: %s, set by hand (otherwise %s)", s.Property, s.Old, s.New)
	case s.Property != "" && s.Old+s.New != "":
		line += fmt.Sprintf(" %s: %s -> %s", s.Property, s.Old, s.New)
	case s.Property != "":
		line += " " + s.Property
	case s.Type != "":
		line += " (" + s.Type + ")"
	}
	if s.Reason != "" {
		line += ": " + s.Reason
	}
	return line
}

// appendSteps describes the fates that diff decided.
func (c *compiler) appendSteps(steps []Step, removed []*spec) []Step {
	if c.root == nil {
		return steps // a check shows none
	}
	steps = slices.Grow(steps, max(len(removed), len(c.specs)-len(c.before.specs)))
	for _, s := range c.specs {
		if s.fate != Keep && !s.embedded() || s.fate == Replace {
			steps = append(steps, Step{Action: s.fate, Path: s.path, Type: s.class.Name(), Reason: s.reason, Values: c.changedValues(s)})
		}
		steps = appendPolicySteps(steps, s)
		for i := range s.keys {
			if k := &s.keys[i]; k.byHand || k.update && s.fate == Keep {
				steps = append(steps, c.keyStep(s, k))
			}
		}
	}
	for _, old := range removed {
		if !old.embedded() {
			step := Step{Action: Remove, Path: old.path, Type: old.obj.Class().Name()}
			if c.disabled[old.path] != "" {
				step.Reason = "it is disabled"
			}
			steps = append(steps, step)
		}
	}
	return steps
}

// changedValues says how the successor of s will differ from it.
func (c *compiler) changedValues(s *spec) string {
	var lines []string
	for i := range s.keys {
		if k := &s.keys[i]; k.differs && s.obj.Class().Name() == s.class.Name() {
			lines = append(lines, printable(strings.TrimPrefix(c.keyStep(s, k).detail(), " ")))
		}
	}
	return strings.Join(lines, "\n")
}

func (c *compiler) keyStep(s *spec, k *key) Step {
	step := Step{Action: Update, Path: s.path, Type: s.class.Name(), Property: k.prop.Name}
	if k.byHand {
		step.Action = Keep
	} else if isSlot(k.prop) && k.prop.List {
		current, _ := k.current.([]string) // nil for a list that was never given
		base, _ := k.base.([]string)
		step.Reason = describeEdit(current, base)
		return step
	}
	old := s.old.key(k.prop.Name)
	running := &key{prop: k.prop}
	if old != nil && same(k.current, old.base) {
		running.written = old.written
	} else if old != nil && k.update {
		step.Reason = "overrides a value set by hand"
	}
	step.Old, step.New = running.show(k.current, &c.before.source), k.show(k.base, &c.doc.source)
	return step
}

// show spells a value of k for a plan.
func (k *key) show(value any, src *Source) string {
	if paths, ok := value.([]string); ok && isSlot(k.prop) {
		return cmp.Or(abridge(paths, ", "), "nothing")
	}
	if k.prop.Secret {
		return "(secret)"
	}
	n, err := present(value, k.prop, k.written, src)
	var shown []byte
	if err == nil {
		shown, err = jsonvisit.Append(nil, &n)
	}
	if err != nil {
		return "(unprintable)"
	}
	return brief(string(shown))
}

func describeEdit(old, now []string) string {
	surplus := map[string]int{}
	for _, path := range now {
		surplus[path]++
	}
	for _, path := range old {
		surplus[path]--
	}
	var added, removed int
	for _, n := range surplus {
		added, removed = added+max(n, 0), removed+max(-n, 0)
	}
	staying := func(paths []string) []string {
		return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return surplus[path] != 0 })
	}
	var edits []string
	if added > 0 {
		edits = append(edits, fmt.Sprint(added, " added"))
	}
	if removed > 0 {
		edits = append(edits, fmt.Sprint(removed, " removed"))
	}
	if !slices.Equal(staying(old), staying(now)) {
		edits = append(edits, "reordered")
	}
	return strings.Join(edits, ", ")
}
