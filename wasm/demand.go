package wasm

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
	"github.com/kin/kin/internal/trial"
)

// A fileIndex is what a binary's manifest says it supplies.
type fileIndex struct {
	id      string // "" if it could not be read
	classes []string
}

// maxIndexed bounds how many binaries a loader remembers the index of.
const maxIndexed = 1024

// index reads the manifest of a binary, unless it has done so before.
func (l *Loader) index(ctx context.Context, src source, spec config.Module) (fileIndex, error) {
	l.mu.Lock()
	index, ok := l.indexed[src.sum()]
	l.mu.Unlock()
	if ok && index.id != "" {
		return index, nil
	}
	m, err := l.open(ctx, src, spec)
	if err != nil {
		return index, err
	}
	m.Close()
	index = m.index()
	l.remember(src.sum(), index)
	return index, nil
}

func (m *module) index() fileIndex {
	index := fileIndex{id: m.Manifest().ID}
	for _, c := range m.Manifest().Classes {
		if c.Exported {
			index.classes = append(index.classes, c.Name)
		}
	}
	return index
}

// skips reports whether a search has already found a binary to be broken.
func (l *Loader) skips(sum string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	index, ok := l.indexed[sum]
	return ok && index.id == ""
}

func (l *Loader) remember(sum string, index fileIndex) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.indexed) >= maxIndexed {
		clear(l.indexed)
	}
	l.indexed[sum] = index
}

// demandKey marks the context of the loading of one class, so that modules
// whose parents are in each other do not load without end.
type demandKey struct{ class string }

// LoadClass loads the module in [Options].Dirs that supplies a class, and
// returns nil if there is none. Give it to [kin.SetClassLoader] to load on demand.
//
// It tries CLASS.wasm, then the other .wasm files in order of name. To learn
// what a file supplies it runs the file's init functions, once for each content.
// It never starts a program. What it loads for a check or plan goes again with that.
func (l *Loader) LoadClass(ctx context.Context, class string) error {
	if ctx.Value(demandKey{class}) != nil {
		return nil
	}
	ctx = context.WithValue(ctx, demandKey{class}, true)
	for _, c := range l.candidates(class + ".wasm") {
		var index fileIndex
		f, err := read(openIn(c.dir, c.name))
		if err == nil && l.skips(f.digest) && c.name != class+".wasm" {
			continue
		} else if err == nil {
			index, err = l.index(ctx, f, config.Module{})
		}
		switch {
		case err != nil && (c.name == class+".wasm" || ctx.Err() != nil):
			return fmt.Errorf("%s: %w", c.name, err)
		case err != nil:
			l.logger().Warn("skipping a file in a module directory", "file", filepath.Join(c.dir, c.name), "err", err)
			if f != nil {
				l.remember(f.digest, fileIndex{})
			}
		case slices.Contains(index.classes, class):
			m, err := l.load(ctx, f, config.Module{}, false)
			if t := trial.Of(ctx); err == nil && t != nil {
				t.Defer(m.Kin().Retire)
			} else if err == nil {
				m.announce()
			} else if _, missing := kin.Lookup(class); missing == nil {
				return nil // another caller was quicker
			}
			return err
		}
	}
	return nil
}

type candidate struct{ dir, name string }

func (l *Loader) candidates(likeliest string) []candidate {
	var first, rest []candidate
	for _, dir := range l.opts.Dirs {
		entries, _ := os.ReadDir(dir) // a missing directory has no modules
		for _, e := range entries {
			if c := (candidate{dir, e.Name()}); c.name == likeliest {
				first = append(first, c)
			} else if filepath.Ext(c.name) == ".wasm" {
				rest = append(rest, c)
			}
		}
	}
	return append(first, rest...)
}
