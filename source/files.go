package source

// Files are watched by comparing, at an interval, what their paths lead to.
// Notifications would follow the folder or file that a path once led to, and
// miss a link that is swapped above it or a folder that is made again.

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"reflect"
	"slices"
	"time"

	"github.com/kin/kin/config"
)

const (
	lookInterval = 100 * time.Millisecond
	// writerNotice is how long a writer may keep a change waiting before that is said.
	writerNotice = 3 * time.Second
)

// Files returns the source for files and folders, as [config.LoadFiles] reads them.
//
// Its Next follows them, and the $files and modules that they name. It reads a
// change once the files have settled and, where the system can tell, their
// writers have closed them. It calls noticef if that takes long.
// The first Read waits for writers too, unless they rest for some seconds.
func Files(paths []string, noticef func(format string, args ...any)) Source {
	return &files{paths: slices.Clone(paths), noticef: noticef}
}

type files struct {
	paths   []string
	noticef func(string, ...any)
	parser  config.Parser
	writers writers

	references, modules []string // of the last document that could be parsed
	last                Revision // as returned
	lastView            view     // from just before it was read
}

// A view is what each path leads to, or nil for nothing.
type view map[string]fs.FileInfo

func sameFile(a, b fs.FileInfo) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.Mode() == b.Mode() &&
		a.ModTime().Equal(b.ModTime()) && changeTime(a) == changeTime(b)
}

func (v view) equal(w view) bool { return maps.EqualFunc(v, w, sameFile) }

// changedSince returns the paths that lead to another file, or other content, than in old.
func (v view) changedSince(old view) (paths []string) {
	for path, info := range v {
		if !sameFile(info, old[path]) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

func (f *files) look() view {
	v := view{}
	names, err := config.ListFiles(f.paths...)
	if err != nil {
		v[err.Error()] = nil // so that another error, or none, is a change
	}
	for _, path := range slices.Concat(names, f.references, f.modules) {
		v[path], _ = os.Stat(path)
	}
	return v
}

func (f *files) load() Revision {
	texts, err := config.LoadFiles(f.paths...)
	if err != nil {
		return Revision{Err: err}
	}
	doc, err := f.parser.Parse(texts...)
	if err != nil {
		return Revision{Err: err}
	}
	f.references, f.modules = doc.Files(), doc.ModuleFiles()
	return Revision{Document: doc}
}

func (f *files) Read(ctx context.Context) (Revision, error) {
	first := f.lastView == nil
	f.read()
	for first && f.awaitWriters(ctx) {
		f.read()
	}
	return f.last, ctx.Err()
}

// awaitWriters waits while a file that was read is being written, and reports
// whether any has changed since. It gives up on a writer that rests, since that
// may be the program that started the host and waits for it.
func (f *files) awaitWriters(ctx context.Context) (changed bool) {
	paths := slices.Sorted(maps.Keys(f.lastView))
	for began := time.Now(); ; {
		i := slices.IndexFunc(paths, f.writers.has)
		if changed = !f.look().equal(f.lastView); i < 0 && !changed {
			return false
		}
		if !changed && time.Since(began) > writerNotice {
			f.noticef("%s is still open for writing; starting with what it holds", paths[i])
			return false
		}
		select {
		case <-ctx.Done():
			return false
		case <-time.After(lookInterval):
		}
		if changed {
			return true
		}
	}
}

func (f *files) read() {
	f.lastView, f.last = f.look(), f.load()
	if now := f.look(); !now.equal(f.lastView) { // it names other files, which must be seen before they are read
		f.lastView, f.last = now, f.load()
	}
}

func (f *files) Next(ctx context.Context) (Revision, error) {
	var (
		seen    view
		since   time.Time // when the files came to look as seen
		noticed bool
		pause   time.Duration
	)
	for {
		select {
		case <-ctx.Done():
			return Revision{}, ctx.Err()
		case <-time.After(pause):
		}
		start := time.Now()
		now := f.look()
		pause = max(lookInterval, 20*time.Since(start)) // many files must not keep a processor busy
		if seen == nil || !now.equal(seen) {
			seen, since = now, time.Now()
			f.writers.follow(slices.AppendSeq(slices.Clone(f.paths), maps.Keys(now)))
		}
		f.writers.update()
		if now.equal(f.lastView) || time.Since(since) < settleTime {
			continue
		}
		changed := now.changedSince(f.lastView)
		if i := slices.IndexFunc(changed, f.writers.has); i >= 0 {
			if !noticed && time.Since(since) > writerNotice {
				noticed = true
				f.noticef("waiting for the writer of %s to close it; SIGHUP reloads at once", changed[i])
			}
			continue
		}
		r := f.load()
		if !f.look().equal(now) {
			continue // it changed as it was read, or names other files, which must settle too
		}
		f.lastView = now
		if !sameContent(r, f.last) || slices.ContainsFunc(f.modules, func(m string) bool { return slices.Contains(changed, m) }) {
			f.last = r
			return r, nil
		}
	}
}

func sameContent(a, b Revision) bool {
	if a.Document == nil || b.Document == nil {
		return fmt.Sprint(a.Err) == fmt.Sprint(b.Err) && a.Document == b.Document
	}
	return reflect.DeepEqual(a.Document.Source(), b.Document.Source())
}

func (f *files) Report(Status) {}

func (f *files) Close() error { return f.writers.close() }
