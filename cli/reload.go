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

// startManager makes the manager, which becomes a service of the root.
func (p *program) startManager(_ context.Context, h *host) error {
	loader, _ := kin.Service[config.ModuleLoader](h.root)
	m := config.New(h.root, config.Options{Modules: loader})
	for _, hook := range p.afterApply {
		m.AfterApply(func(ctx context.Context, plan *config.Plan, err error) { hook(ctx, h.root, plan, err) })
	}
	qmp.ServeConfig(h.server, m)
	return nil
}

func (p *program) declareDocument(cmd *cobra.Command) step {
	flags := p.addSourceFlags(cmd)
	return func(ctx context.Context, h *host) error {
		r := &reloader{host: h, name: strings.Join(h.args, " ")}
		r.manager, _ = kin.Service[*config.Manager](h.root)
		var err error
		if r.origin, err = flags.open(h); err != nil {
			return err
		}
		if len(h.args) > 0 {
			err = r.start(ctx)
			h.answering = err == nil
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
	hide := r.progress("applying " + r.name)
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
	r.logger().Warn(fmt.Sprintf("started from revision %d in %s", cached.Number, r.cache.file), "err", err)
	r.status.Refused, r.status.Error = revision.Number, err.Error()
	r.source.Report(r.status)
	return nil
}

// run reloads until ctx ends, and then closes the source.
func (r *reloader) run(ctx context.Context) error {
	for {
		revision, asked, err := r.next(ctx)
		switch {
		case ctx.Err() != nil:
			return r.source.Close()
		case err != nil:
			r.logger().Error("cannot reload", "err", err)
			r.systemd.endReload(false)
		case !asked && revision.Err == nil && r.manager.RolledBack(revision.Document):
			r.logger().Warn(r.name + " was rolled back, and is not applied again until it changes; SIGHUP applies it")
		default:
			r.reload(ctx, revision)
		}
	}
}

// next waits for a change of a source that is followed, or for SIGHUP, which it reports as asked.
func (r *reloader) next(ctx context.Context) (revision source.Revision, asked bool, err error) {
	waiting, cancel := context.WithCancel(ctx)
	defer cancel()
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
		r.beginReload()
		cancel()
		<-change.done
		if change.err != nil { // otherwise a change came at the same moment, and is fresh
			revision, err = r.source.Read(ctx)
		}
		return revision, true, err
	}
	return revision, false, change.err
}

// reload applies a revision, and tells the operator the outcome.
func (r *reloader) reload(ctx context.Context, revision source.Revision) {
	name := r.name
	if revision.Number != 0 {
		name = fmt.Sprintf("revision %d of %s", revision.Number, name)
	}
	plan, err := r.apply(ctx, revision)
	defer r.systemd.endReload(err == nil)
	switch {
	case err == nil:
		shown := config.Plan{Steps: plan.Steps[:min(len(plan.Steps), maxPlanLines)]}
		r.logger().Info(strings.TrimSuffix(fmt.Sprintf("reloaded %s: %s\n%s%s", name, summarize(plan), &shown, listLeftovers(plan)), "\n"))
	case ctx.Err() != nil:
		r.logger().Warn(name+" was not applied, as the host is stopping", "err", err)
	default:
		r.logger().Error(name+" was not applied; the tree keeps running", "err", err)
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
		r.logger().Warn("the apply took effect, with a warning", "err", err)
	}
	r.status = source.Status{Revision: revision.Number, Digest: digest(revision.Document)}
	r.source.Report(r.status)
	return plan, nil
}
