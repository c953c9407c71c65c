package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"
	"github.com/spf13/cobra"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
	"github.com/kin/kin/qmp"
)

const (
	// settleTime is how long files must rest before they are read, since
	// editors save in several steps.
	settleTime = 100 * time.Millisecond
	// maxPlanLines is the most steps of a reload that are printed.
	maxPlanLines = 50
)

func declareDocument(cmd *cobra.Command) step {
	watch := cmd.Flags().Bool("watch", false, "apply FILE again when it, or a file it refers to, changes (SIGHUP always does)")
	return func(ctx context.Context, h *host) error {
		loader, _ := kin.Service[config.ModuleLoader](h.root)
		r := &reloader{host: h, file: strings.Join(h.args, ""), manager: config.New(h.root, config.Options{Modules: loader})}
		qmp.ServeConfig(h.server, r.manager)
		if *watch && (r.file == "" || r.file == "-") {
			return usageErrorf("--watch needs a FILE")
		}
		if *watch {
			var err error
			if r.watcher, err = fsnotify.NewWatcher(); err != nil {
				return fmt.Errorf("--watch: %w", err)
			}
			h.onClosed("--watch", func(context.Context) error { return r.watcher.Close() })
			r.follow(r.file)
		}
		if err := r.load(ctx); err != nil {
			return err
		}
		h.serve("a reload", func(ctx context.Context) error { return r.run(ctx, h.hangUp) })
		return nil
	}
}

// A reloader applies a host's document again when asked to, or when it changes.
type reloader struct {
	*host
	file    string
	manager *config.Manager
	watcher *fsnotify.Watcher // nil without --watch

	files      map[string]os.FileInfo // those watched, as last seen; nil if missing
	last       config.Source          // as last read
	lastFailed string                 // why it could not be read
}

// load applies the file for the first time, if there is one.
func (r *reloader) load(ctx context.Context) error {
	if r.file == "" {
		return nil
	}
	doc, err := readDocument(r.cmd, r.file)
	if err != nil {
		return err
	}
	r.remember(doc)
	defer progress(r.cmd.ErrOrStderr(), "applying "+r.file)()
	_, err = r.manager.Apply(ctx, doc)
	return err
}

// follow watches the directories of a file and of what it links to, since
// editors and deployment tools replace files rather than write to them.
func (r *reloader) follow(file string) {
	if r.watcher == nil {
		return
	}
	if r.files == nil {
		r.files = map[string]os.FileInfo{}
	}
	if _, known := r.files[file]; !known {
		r.files[file] = nil
	}
	if err := r.watcher.Add(filepath.Dir(file)); err != nil {
		r.noticef("cannot watch %s: %v", file, err)
	}
	if target, err := filepath.EvalSymlinks(file); err == nil {
		r.watcher.Add(filepath.Dir(target))
	}
}

// touched reports whether a watched file looks different since the last call.
// Events alone do not tell: a log in the same directory makes them without end.
func (r *reloader) touched(event string) (touched bool) {
	for file, was := range r.files {
		now, _ := os.Stat(file)
		r.files[file] = now
		touched = touched || filepath.Clean(file) == filepath.Clean(event) || (was == nil) != (now == nil) ||
			now != nil && (!os.SameFile(was, now) || was.Size() != now.Size() || !was.ModTime().Equal(now.ModTime()))
	}
	return touched
}

func (r *reloader) remember(doc *config.Document) {
	r.last, r.lastFailed = doc.Source(), ""
	for _, file := range append(doc.Files(), r.file) {
		r.follow(file)
	}
}

func (r *reloader) run(ctx context.Context, hangUp <-chan os.Signal) error {
	var events <-chan fsnotify.Event
	var failures <-chan error
	var settled <-chan time.Time
	if r.watcher != nil {
		events, failures, settled = r.watcher.Events, r.watcher.Errors, time.After(settleTime)
	}
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-hangUp:
			r.reload(ctx, true)
		case event := <-events:
			if r.touched(event.Name) {
				settled = time.After(settleTime)
			}
		case err := <-failures:
			r.noticef("watching %s: %v", r.file, err)
			settled = time.After(settleTime)
		case <-settled:
			r.reload(ctx, false)
		}
	}
}

// reload applies the file if it has changed, or if asked is true.
func (r *reloader) reload(ctx context.Context, asked bool) {
	if info, err := os.Stat(r.file); r.file == "" || r.file == "-" || err == nil && !info.Mode().IsRegular() {
		r.noticef("nothing to reload: the tree did not come from a file")
		return
	}
	doc, err := config.ReadFile(r.file)
	if err != nil {
		if asked || err.Error() != r.lastFailed {
			r.manager.Refuse(err)
			r.refused(err)
		}
		r.last, r.lastFailed = config.Source{}, err.Error()
		return
	}
	unchanged := reflect.DeepEqual(doc.Source(), r.last)
	if r.remember(doc); unchanged && !asked {
		return
	}
	if len(r.last.Text) == 0 && !asked { // as after "generate > FILE", until generate writes
		r.noticef("%s is empty; send SIGHUP if you mean to remove its objects", r.file)
		return
	}
	plan, err := r.manager.Apply(ctx, doc)
	if plan == nil || !plan.Applied {
		r.refused(err)
		return
	}
	if err != nil {
		r.noticef("warning: %v", err)
	}
	shown := config.Plan{Steps: plan.Steps[:min(len(plan.Steps), maxPlanLines)]}
	r.noticef("%sreloaded %s: %s", &shown, r.file, summarize(plan))
}

func (r *reloader) refused(err error) {
	r.noticef("%v\n%s was not applied; the tree keeps running", err, r.file)
}
