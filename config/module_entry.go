package config

import (
	"cmp"
	"encoding/hex"
	"errors"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/kin/kin/internal/errs"
	"github.com/kin/kin/visit"
)

// A moduleEntry is a Module as a document writes it. A lone string is its file.
type moduleEntry struct {
	File    string            `kin:"file,optional" doc:"a WebAssembly file to run in the sandbox, relative to this document"`
	Exec    string            `kin:"exec,optional" doc:"instead, a program to run as a process, with all the rights of the host"`
	SHA256  string            `kin:"sha256,optional" doc:"refuse a file or program with any other digest"`
	Memory  visit.Size        `kin:"memory,optional" doc:"the most memory that a sandboxed module may use"`
	Timeout time.Duration     `kin:"timeout,optional" range:"1ms.." doc:"the longest that one call may take"`
	Args    []string          `kin:"args,optional" doc:"the program's arguments"`
	Env     map[string]string `kin:"env,optional,secret" doc:"the program's environment, beside PATH, TMPDIR and TZ"`
}

// entry returns m as a document would give it, secrets included.
func (m Module) entry() (visit.Node, error) {
	e := moduleEntry{m.Path(), "", m.SHA256, visit.Size(m.Memory), m.Timeout, m.Args, m.Env}
	if m.Exec != "" {
		e.File, e.Exec = "", e.File
	}
	return encodeAny(e)
}

// A namedModule is a module that the last document had, and how that wrote it.
type namedModule struct {
	Module
	written *visit.Node
	digest  string // of the content that was loaded, or "" if its loader does not tell
}

// shown returns the entry for a dump, with references in place of their values.
func (m namedModule) shown(src *Source) (visit.Node, error) {
	n, err := m.entry()
	written := object()
	for _, key := range []string{"args", "env"} { // a path is shown in full
		if m.written.Get(key) != nil {
			put(&written, key, *m.written.Get(key))
		}
	}
	return redact(&n, partOf(moduleField), &written, src), err
}

var moduleField, _ = visit.ParseField("", reflect.TypeFor[moduleEntry]())

func (c *compiler) module(m *visit.Member) (Module, bool) {
	n, path := moduleMapping(m.Value), "/modules/"+brief(m.Name)
	dir := c.files.dir(at(cmp.Or(n.Get("file"), n.Get("exec"), &n)))
	e := expander{doc: c.doc, offline: c.root == nil}
	n = e.expand(&n, partOf(moduleField), c.runningModule(m.Name))
	for _, err := range e.errs {
		c.addValueErrors(err, atKey(m), path, "")
	}
	if e.errs != nil {
		return Module{}, false
	}
	if e.unknown != nil { // only env can be kept, and a check does without it
		n.Members = slices.DeleteFunc(slices.Clone(n.Members), func(m visit.Member) bool { return m.Name == "env" })
	}
	value, err := decode(moduleField, &n)
	entry := value.Interface().(moduleEntry)
	if digest, bad := hex.DecodeString(entry.SHA256); err == nil && entry.SHA256 != "" && (bad != nil || len(digest) != 32) {
		err = &visit.Error{Path: "sha256", Err: errors.New("expected 64 hexadecimal digits")}
	}
	module := Module{
		ID: m.Name, File: entry.File, Exec: entry.Exec, Dir: dir, SHA256: strings.ToLower(entry.SHA256),
		Memory: uint64(entry.Memory), Timeout: entry.Timeout, Args: entry.Args, Env: entry.Env, Remote: c.doc.remote,
	}
	if err == nil {
		err = module.Validate()
	}
	err = errs.Join(err, checkName(m.Name))
	c.addValueErrors(err, atKey(m), path, "")
	return module, err == nil
}

// runningModule returns the entry that $keep takes from, or nil.
func (c *compiler) runningModule(id string) *visit.Node {
	if c.before == nil {
		return nil
	}
	for _, m := range c.before.modules {
		if m.ID != id {
			continue
		}
		if n, err := m.entry(); err == nil {
			return &n
		}
	}
	return nil
}

// moduleMapping returns a module's entry in its long form.
func moduleMapping(n visit.Node) visit.Node {
	if n.Kind != visit.NodeMap || referenceIn(&n) != nil {
		return object(member("file", n))
	}
	return n
}
