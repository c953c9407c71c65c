package config

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

// A Module is one entry of a document's modules section: a WebAssembly file for
// the sandbox, or a program to run as a process.
type Module struct {
	ID      string        // the entry's key; the file must declare the same id
	File    string        // as written in the document
	Exec    string        // the same for a program; a module has either
	Dir     string        // the document's directory, which a relative File or Exec starts from
	SHA256  string        // in lower-case hexadecimal, or "" to accept any content
	Memory  uint64        // in bytes, or 0 for the loader's default
	Timeout time.Duration // for each call, or 0 for the loader's default

	// The arguments and environment of a program.
	Args []string
	Env  map[string]string

	// Remote reports that a remote caller sent the document. The loader must
	// then read only from the directories set aside for modules.
	Remote bool

	// Restored reports that a rollback brings the entry back, so the loader has
	// accepted it before. SHA256 is then that of the content that ran, if known.
	Restored bool
}

// Path returns the path of the file or program.
func (m Module) Path() string { return locate(m.Dir, cmp.Or(m.File, m.Exec)) }

// Validate refuses a module whose fields do not go together.
func (m Module) Validate() error {
	switch {
	case (m.File == "") == (m.Exec == ""):
		return errors.New("a module needs either file, for the sandbox, or exec, for a process")
	case m.File != "" && len(m.Args)+len(m.Env) > 0:
		return errors.New("a sandboxed module has no args or env")
	case m.Exec != "" && m.Memory != 0:
		return errors.New("memory limits only a sandboxed module")
	case m.Timeout < 0:
		return fmt.Errorf("the timeout %v is negative", m.Timeout)
	}
	for name := range m.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			return errors.New(`the name of a variable in env is empty or has "=" in it`)
		}
	}
	return nil
}

// Inherit returns m with the settings of an earlier version in place of those
// that it leaves at zero, as far as they apply to its kind.
func (m Module) Inherit(earlier Module) Module {
	m.Timeout = cmp.Or(m.Timeout, earlier.Timeout)
	if m.Exec == "" {
		m.Memory = cmp.Or(m.Memory, earlier.Memory)
	} else if m.Args == nil && m.Env == nil {
		m.Args, m.Env = earlier.Args, earlier.Env
	}
	return m
}

// A ModuleLoader loads the modules that documents name. Package wasm has one.
// A [Manager] makes one call at a time.
type ModuleLoader interface {
	// Stage loads m, beside the running version if there is one.
	// The caller ends with either Commit or Abort.
	Stage(ctx context.Context, m Module) (StagedModule, error)

	// Unload unloads a module that a document loaded and no longer names.
	Unload(ctx context.Context, id string) error
}

// A StagedModule is a module whose classes can be instantiated, and whose
// loading can still be undone.
//
// If it also has a method SHA256() string, which returns the digest of its
// content, a rollback asks the loader for just that content.
type StagedModule interface {
	// Action is [Add] for a new module, [Replace] for an upgrade, and [Keep]
	// if the same content is already loaded with the same limits.
	Action() Action

	// Commit makes the load final and retires the previous version. It is
	// called once that version's objects have been replaced, while they may still
	// drain. So [kin.ErrInUse] is no failure: that version is left to retire.
	Commit(ctx context.Context) error

	// Abort undoes the load, and gives the previous version its names back.
	Abort(ctx context.Context) error
}
