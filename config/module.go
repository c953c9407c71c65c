package config

import (
	"context"
	"time"
)

// A Module is one entry of a document's modules section.
type Module struct {
	ID      string        // the entry's key; the file must declare the same id
	File    string        // as written in the document
	Dir     string        // the document's directory, which a relative File starts from
	SHA256  string        // in lower-case hexadecimal, or "" to accept any content
	Memory  uint64        // in bytes, or 0 for the loader's default
	Timeout time.Duration // for each call, or 0 for the loader's default

	// Remote reports that a remote caller sent the document. The loader must
	// then read only from the directories set aside for modules.
	Remote bool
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
type StagedModule interface {
	// Action is [Add] for a new module, [Replace] for an upgrade, and [Keep]
	// if the same content is already loaded with the same limits.
	Action() Action

	// Commit makes the load final and retires the previous version. It is
	// called after that version's objects have been replaced.
	Commit(ctx context.Context) error

	// Abort undoes the load, and gives the previous version its names back.
	Abort(ctx context.Context) error
}
