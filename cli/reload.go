package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
	"github.com/kin/kin/qmp"
	"github.com/kin/kin/source"
)

// maxPlanLines is the most steps of a reload that are printed.
const maxPlanLines = 50

func (p *program) declareDocument(cmd *cobra.Command) step {
	flags := p.addSourceFlags(cmd)
	return func(ctx context.Context, h *host) error {
		loader, _ := kin.Service[config.ModuleLoader](h.root)
		r := &reloader{host: h, name: strings.Join(h.args, " "), manager: config.New(h.root, config.Options{Modules: loader})}
		qmp.ServeConfig(h.server, r.manager)
		var err error
		if r.origin, err = flags.open(h); err != nil {
			return err
		}
		if len(h.args) > 0 {
			err = r.start(ctx)
		}
		if err != nil {
			return errors.Join(err, r.source.Close())
		}
		h.serve("a reload", r.run)
		return nil
	}
}

// A reloader applies a host's document: at the start, at SIGHUP, and when its source changes.
type reloader struct {
	*host
	origin
	name    string // of the source, for messages
	manager *config.Manager
	status  source.Status
}

// start applies the document for the first time or, failing that, the cached one.
func (r *reloader) start(ctx context.Context) error {
	hide := progress(r.cmd.ErrOrStderr(), "applying "+r.name)
	revision, err := r.source.Read(ctx)
	if err == nil {
		_, err = r.apply(ctx, revision)
	}
	hide()
	if r.cache == nil || ctx.Err() != nil || err == nil && revision.Number != 0 {
		return err
	}
	cached, cacheErr := r.cache.load()
	if errors.Is(cacheErr, fs.ErrNotExist) {
		return err
	}
	err = cmp.Or(err, fmt.Errorf("%s holds no document", r.name))
	if cacheErr == nil {
		_, cacheErr = r.apply(ctx, cached)
	}
	if cacheErr != nil {
		return fmt.Errorf("%w\nand the cache %s is of no use: %w", err, r.cache.file, cacheErr)
	}
	r.noticef("%v\nstarted from revision %d in %s", err, cached.Number, r.cache.file)
	r.status.Refused, r.status.Error = revision.Number, err.Error()
	r.source.Report(r.status)
	return nil
}

// run reloads until ctx ends, and then closes the source.
func (r *reloader) run(ctx context.Context) error {
	for {
		revision, err := r.next(ctx)
		switch {
		case ctx.Err() != nil:
			return r.source.Close()
		case err != nil:
			r.noticef("cannot reload: %v", err)
		default:
			r.reload(ctx, revision)
		}
	}
}

// next waits for a change of a source that is followed, or for SIGHUP.
func (r *reloader) next(ctx context.Context) (source.Revision, error) {
	waiting, cancel := context.WithCancel(ctx)
	defer cancel()
	var revision source.Revision
	change := startTask("", func() (err error) {
		if !r.follow {
			<-waiting.Done()
			return waiting.Err()
		}
		revision, err = r.source.Next(waiting)
		return err
	})
	select {
	case <-change.done:
	case <-r.hangUp:
		cancel()
		<-change.done
		if change.err != nil { // otherwise a change came at the same moment, and is fresh
			return r.source.Read(ctx)
		}
	}
	return revision, change.err
}

// reload applies a revision, and tells the operator the outcome.
func (r *reloader) reload(ctx context.Context, revision source.Revision) {
	name := r.name
	if revision.Number != 0 {
		name = fmt.Sprintf("revision %d of %s", revision.Number, name)
	}
	plan, err := r.apply(ctx, revision)
	switch {
	case err == nil:
		shown := config.Plan{Steps: plan.Steps[:min(len(plan.Steps), maxPlanLines)]}
		text := fmt.Sprintf("%sreloaded %s: %s\n%s", &shown, name, summarize(plan), listDraining(plan))
		r.noticef("%s", strings.TrimSuffix(text, "\n"))
	case ctx.Err() != nil:
		r.noticef("%v\n%s was not applied, as the host is stopping", err, name)
	default:
		r.noticef("%v\n%s was not applied; the tree keeps running", err, name)
	}
}

// apply applies a revision, and tells the source the outcome. It fails only if
// the revision did not take effect.
func (r *reloader) apply(ctx context.Context, revision source.Revision) (plan *config.Plan, err error) {
	if err = revision.Err; err != nil {
		r.manager.Refuse(err)
	} else {
		plan, err = r.manager.Apply(ctx, revision.Document)
	}
	if plan == nil || !plan.Applied {
		r.status.Refused, r.status.Error = revision.Number, err.Error()
		r.source.Report(r.status)
		return nil, err
	}
	if r.cache != nil && revision.Number != 0 {
		err = errors.Join(err, r.cache.save(revision))
	}
	if err != nil {
		r.noticef("warning: %v", err)
	}
	r.status = source.Status{Revision: revision.Number, Digest: digest(revision.Document)}
	r.source.Report(r.status)
	return plan, nil
}
