package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/kin/kin/visit"
)

// notFound is how [Source.Unreadable] tells, on any system, that a default applies.
const notFound = "no such file or directory"

var errIrregular = errors.New("not a regular file")

// A gatherer reads what a document refers to into its Source, and counts it
// against the limits. What cannot be read is reported later, where it is used.
type gatherer struct {
	report
	parser *Parser
	src    *Source
	fetch  bool // false if src came with its values
	spent  cost
	read   int64 // bytes of files so far
}

func (g *gatherer) gather(root *visit.Node) {
	each(root, func(n *visit.Node) bool {
		if g.spent.err() != nil {
			return false
		}
		ref := referenceIn(n)
		if ref == nil || !isText(&ref.Value) {
			return true
		}
		switch name := ref.Value.Text; ref.Name {
		case keyEnv:
			g.charge(n, g.variable(n, name))
		case keyFile:
			g.charge(n, g.file(name))
		case keyExpand:
			segments, _ := parseTemplate(name)
			for _, s := range segments {
				g.charge(n, []byte(s.text))
				if s.variable != "" {
					g.charge(n, g.variable(n, s.variable))
				}
			}
		}
		return true
	})
}

// charge counts the most values that content could be read as.
func (g *gatherer) charge(n *visit.Node, content []byte) {
	if g.spent.err() != nil {
		return
	}
	separators := ",."
	if opensJSON(content) {
		separators = ",[{"
		g.spent.mappings += bytes.Count(content, []byte("{"))
	}
	g.spent.expanded += weigh(len(content))
	for _, c := range []byte(separators) {
		g.spent.expanded += bytes.Count(content, []byte{c})
	}
	if err := g.spent.err(); err != nil {
		g.add(at(n), "", "", err)
	}
}

func (g *gatherer) variable(n *visit.Node, name string) []byte {
	if content, done := g.src.Env[name]; done || !g.fetch {
		return content
	}
	if allow := g.parser.AllowEnv; allow != nil {
		if err := allow(name); err != nil {
			g.add(at(n), "", "", err)
			return nil
		}
	}
	if value, ok := os.LookupEnv(name); ok {
		setEntry(&g.src.Env, name, []byte(value))
	}
	return g.src.Env[name]
}

func (g *gatherer) file(path string) []byte {
	if content, done := g.src.Files[path]; done || !g.fetch || g.src.Unreadable[path] != "" {
		return content
	}
	content, err := g.readFile(path)
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		setEntry(&g.src.Unreadable, path, notFound)
	case err != nil:
		setEntry(&g.src.Unreadable, path, err.Error())
	default:
		setEntry(&g.src.Files, path, content)
	}
	return g.src.Files[path]
}

func setEntry[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

func (g *gatherer) readFile(path string) ([]byte, error) {
	open := g.parser.Open
	if open == nil {
		open = openRegular
	}
	f, err := open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	content, err := io.ReadAll(io.LimitReader(f, MaxSize-g.read+1))
	g.read += int64(len(content))
	if g.read > MaxSize {
		return nil, fmt.Errorf("the files of one document may hold %d MiB in all", MaxSize>>20)
	}
	return content, err
}

// openRegular refuses a pipe or a terminal, whose opening could wait for ever.
func openRegular(path string) (io.ReadCloser, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, errIrregular
	}
	return os.Open(path)
}
