package config

import (
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/kin/kin"
	"github.com/kin/kin/visit"
)

// The keys that any object may have.
const (
	keyRestart  = "$restart"
	keyOptional = "$optional"
	keyDisabled = "$disabled"
	keyLog      = "$log"
)

// The values of $restart.
const (
	restartOnFailure = "on-failure"
	restartNever     = "never"
)

// A policyKey is one of those keys, and the values that it takes.
type policyKey struct {
	name  string
	field *visit.Field
}

var policyKeys = []policyKey{
	newPolicyKey[string](keyRestart, `enum:"on-failure,never" doc:"whether it and its children are rebuilt when they fail"`),
	newPolicyKey[bool](keyOptional, `doc:"if it does not realize, go on without it and try again"`),
	newPolicyKey[bool](keyDisabled, `doc:"leave it out, with the links to it"`),
	newPolicyKey[string](keyLog, `enum:"debug,info,warn,error" doc:"the least level that it and its children log"`),
}

func newPolicyKey[T any](name string, tag reflect.StructTag) policyKey {
	field, err := visit.ParseField(tag, reflect.TypeFor[T]())
	if err != nil {
		panic(err)
	}
	return policyKey{name, field}
}

func isPolicyKey(name string) bool {
	return strings.HasPrefix(name, "$") && slices.ContainsFunc(policyKeys, func(k policyKey) bool { return k.name == name })
}

// A policy is what those keys say. Most objects have the zero one.
type policy struct {
	log      string
	manual   bool // it is restarted only on request; its children inherit this
	optional bool
	disabled bool
}

// readPolicy reads the keys of the mapping n.
func (c *compiler) readPolicy(s *spec, n *visit.Node) (p policy) {
	if s.parent != nil {
		p.manual = s.parent.policy.manual
	}
	for i := range n.Members {
		m := &n.Members[i]
		if !isPolicyKey(m.Name) {
			continue
		}
		if s.embedded() && m.Name != keyLog {
			c.add(atKey(m), s.path, m.Name, errors.New("it is part of its parent, so say this of the parent"))
			continue
		}
		switch value := c.policyValue(s, m); {
		case !value.IsValid():
		case m.Name == keyRestart:
			p.manual = value.String() == restartNever
		case m.Name == keyOptional:
			p.optional = value.Bool()
		case m.Name == keyDisabled:
			p.disabled = value.Bool()
		default:
			p.log = value.String()
		}
	}
	return p
}

// policyValue returns the zero Value if it has reported a problem.
func (c *compiler) policyValue(s *spec, m *visit.Member) reflect.Value {
	field := policyKeys[slices.IndexFunc(policyKeys, func(k policyKey) bool { return k.name == m.Name })].field
	e := expander{doc: c.doc}
	n := e.expand(&m.Value, partOf(field), nil)
	for _, err := range e.errs {
		c.addValueErrors(err, at(&m.Value), s.path, m.Name)
	}
	if e.errs != nil {
		return reflect.Value{}
	}
	value, err := decode(field, &n)
	if err != nil {
		c.addValueErrors(err, at(&m.Value), s.path, m.Name)
		return reflect.Value{}
	}
	return value
}

// enact tells package kin of what differs from the policy that o had.
func (p policy) enact(o *kin.Object, old policy) {
	if p.optional != old.optional {
		kin.SetOptional(o, p.optional)
	}
	if p.log == old.log {
		return
	}
	var level slog.Level
	if level.UnmarshalText([]byte(p.log)) == nil {
		kin.SetLogLevel(o, level)
	} else {
		kin.SetLogLevel(o, nil)
	}
}

// policyMembers returns the keys that give s its policy under an owner, which may be nil.
func (s *spec) policyMembers(owner *spec) (members []visit.Member) {
	if inherited := owner != nil && owner.policy.manual; s.policy.manual != inherited {
		members = append(members, member(keyRestart, text(s.policy.spell(keyRestart))))
	}
	if s.policy.optional {
		members = append(members, member(keyOptional, boolean(true)))
	}
	if s.policy.log != "" {
		members = append(members, member(keyLog, text(s.policy.log)))
	}
	return members
}

func (p policy) spell(key string) string {
	switch {
	case key == keyOptional:
		return strconv.FormatBool(p.optional)
	case key == keyRestart && p.manual:
		return restartNever
	case key == keyRestart:
		return restartOnFailure
	case p.log == "":
		return "inherited"
	}
	return p.log
}

// appendPolicySteps describes how the policy of an object that stays changes.
func appendPolicySteps(steps []Step, s *spec) []Step {
	if s.fate != Keep || s.policy == s.old.policy {
		return steps
	}
	for _, key := range []string{keyRestart, keyOptional, keyLog} {
		if old, now := s.old.policy.spell(key), s.policy.spell(key); old != now {
			steps = append(steps, Step{Action: Update, Path: s.path, Type: s.class.Name(), Property: key, Old: old, New: now})
		}
	}
	return steps
}

// disable notes an object that the document leaves out. Nothing in it is checked.
func (c *compiler) disable(s *spec) {
	if c.disabled == nil {
		c.disabled = map[string]string{}
	}
	c.disabled[s.path], c.disabled[s.name] = s.path, s.path
}

// disabledOn returns the path of the disabled object that a link leads to or through, or "".
func (c *compiler) disabledOn(link string) string {
	if c.disabled == nil {
		return ""
	}
	names := strings.FieldsFunc(link, func(r rune) bool { return r == '/' })
	starts := []string{""}
	if !strings.HasPrefix(link, "/") && len(names) > 0 {
		if path := c.disabled[names[0]]; path != "" {
			return path
		}
		starts = nil
		for _, t := range c.objectsByName()[names[0]] {
			starts = append(starts, t.path())
		}
		names = names[1:]
	}
	for _, path := range starts {
		for _, name := range names {
			path += "/" + name
			if c.disabled[path] != "" {
				return path
			}
		}
	}
	return ""
}

// dropDisabled takes the links to disabled objects out of k.
func (c *compiler) dropDisabled(s *spec, k *key) {
	last := ""
	k.items = slices.DeleteFunc(k.items, func(it item) bool {
		if it.disabled {
			last = it.link
		}
		return it.disabled
	})
	if last != "" && len(k.items) == 0 && k.prop.Required {
		c.add(at(k.written), s.path, k.prop.Name, fmt.Errorf("%w, and %s is disabled", kin.ErrRequired, last))
	}
}
