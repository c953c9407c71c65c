package cli

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kin/kin/config"
	"github.com/kin/kin/source"
)

// An origin is where a host's document comes from.
type origin struct {
	source source.Source
	follow bool   // its changes are applied as they come
	cache  *cache // nil without --cache
}

// sourceFlags are the flags of run that choose an origin.
type sourceFlags struct {
	program *program
	watch   bool

	// These are for a URL.
	access      source.Access
	cache, name string
}

func (p *program) addSourceFlags(cmd *cobra.Command) *sourceFlags {
	f := &sourceFlags{program: p}
	cmd.Flags().BoolVar(&f.watch, "watch", false, "apply FILE again when it, or a file it refers to, changes (SIGHUP always does)")
	if len(p.sources) > 0 {
		cmd.Flags().StringSliceVar(&f.access.Env, "allow-env", nil, "let a document from a URL read the variable `name`, or all that match PREFIX* (repeatable)")
		cmd.Flags().StringArrayVar(&f.access.Dirs, "allow-dir", nil, "let a document from a URL read files in `dir`; relative paths start from the first (repeatable)")
		cmd.Flags().StringVar(&f.cache, "cache", "", "keep the last good document from a URL in `file`, and start from it if need be")
		cmd.Flags().StringVar(&f.name, "name", "", "the `name` under which a host that follows a URL reports (default the machine's)")
	}
	return f
}

var urlScheme = regexp.MustCompile(`^([a-z][a-z0-9+]+)://`)

func (f *sourceFlags) open(h *host) (origin, error) {
	switch {
	case slices.ContainsFunc(h.args, urlScheme.MatchString):
		if len(h.args) > 1 {
			return origin{}, usageErrorf("a URL must be the only source of the document")
		}
		return f.openURL(h, h.args[0])
	case f.cache != "" || f.name != "" || f.access.Env != nil || f.access.Dirs != nil:
		return origin{}, usageErrorf("--allow-env, --allow-dir, --cache and --name need a URL in place of FILE")
	case len(h.args) > 0 && !slices.ContainsFunc(h.args, isStream):
		return origin{source: source.Files(h.args, h.noticef), follow: f.watch}, nil
	case f.watch:
		return origin{}, usageErrorf("--watch needs a FILE that can be read again")
	}
	return origin{source: &stream{cmd: h.cmd, paths: h.args}}, nil
}

func (f *sourceFlags) openURL(h *host, url string) (o origin, err error) {
	options := source.Options{Name: f.name, Noticef: h.noticef}
	if options.Parse, err = f.access.Parser(); err != nil {
		return o, usageErrorf("--allow-dir: %v", err)
	}
	if options.Name == "" {
		if options.Name, err = os.Hostname(); err != nil {
			return o, fmt.Errorf("%w: give --name", err)
		}
	}
	if f.cache != "" {
		o.cache = &cache{file: f.cache, url: url, parse: options.Parse}
	}
	o.follow = true
	o.source, err = f.program.openSource(url, options)
	return o, err
}

func (p *program) openSource(url string, options source.Options) (source.Source, error) {
	scheme := urlScheme.FindStringSubmatch(url)
	if scheme == nil {
		return nil, usageErrorf("expected a URL, such as etcd://HOST:PORT/PREFIX")
	}
	open := p.sources[scheme[1]]
	if open == nil {
		return nil, usageErrorf("this program was built without a source for %s (see cli.Source)", scheme[0])
	}
	s, err := open(url, options)
	if err != nil {
		return nil, &exitError{exitUsage, err}
	}
	return s, nil
}

// isStream reports whether a FILE argument can be read only once.
func isStream(path string) bool {
	info, err := os.Stat(path)
	return path == "-" || err == nil && !info.Mode().IsRegular() && !info.IsDir()
}

// A stream is the source of a host that was given a pipe, or no FILE at all.
type stream struct {
	cmd   *cobra.Command
	paths []string // nil once they have been read
}

func (s *stream) Read(ctx context.Context) (source.Revision, error) {
	paths := s.paths
	if len(paths) == 0 {
		return source.Revision{}, errors.New("the tree did not come from a file")
	}
	s.paths = nil
	var doc *config.Document
	reading := startTask("", func() (err error) { // the other end may never close
		doc, err = readDocument(s.cmd, paths...)
		return err
	})
	if !reading.await(ctx) {
		return source.Revision{}, ctx.Err()
	}
	return source.Revision{Document: doc, Err: reading.err}, nil
}

func (*stream) Next(ctx context.Context) (source.Revision, error) {
	<-ctx.Done()
	return source.Revision{}, ctx.Err()
}

func (*stream) Report(source.Status) {}
func (*stream) Close() error         { return nil }

// digest names the texts of a document, without the values of its references.
func digest(doc *config.Document) string {
	h := sha256.New()
	for _, f := range doc.Texts() {
		fmt.Fprintf(h, "%q %d ", f.Name, len(f.Text))
		h.Write(f.Text)
	}
	return fmt.Sprintf("%.4x", h.Sum(nil))
}
