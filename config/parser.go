package config

import (
	"bytes"
	"cmp"
	"io"
	"math"
)

// A Parser makes documents of files. It remembers the last files that it
// parsed, and the next time parses only those whose bytes have changed,
// and of a long YAML file little more than the part that has.
// The zero Parser is ready to use. It serves one goroutine at a time.
type Parser struct {
	// AllowEnv, if not nil, is asked before an environment variable is read.
	// Its error refuses the document.
	AllowEnv func(name string) error

	// Open, if not nil, opens the path of each $file, which is joined to its
	// [File.Dir] and may hold "..". A reference's default is used only for an
	// error that is [io/fs.ErrNotExist].
	Open func(path string) (io.ReadCloser, error)

	// Remote lets documents load modules only as a remote caller may.
	// See [Module.Remote].
	Remote bool

	parsed map[fileKey]*parsedFile
}

type fileKey struct{ name, dir string }

// parser returns one that remembers the files of the running document.
func (m *Manager) parser(remote bool) *Parser {
	p := &Parser{Remote: remote, parsed: map[fileKey]*parsedFile{}}
	for _, f := range m.record.Load().files {
		p.parsed[fileKey{f.Name, f.Dir}] = f
	}
	return p
}

// Parse parses files as one document, in the order given, and reads the
// environment variables and files that they refer to. A file is JSON if its
// name ends in ".json" or its text is a JSON object, and YAML otherwise.
// The document keeps the texts.
//
// Parse fails, with [Problems], only on bad syntax, past a limit, or for a
// variable that is not allowed. Whatever else is wrong is reported all at once
// when the document is checked.
func (p *Parser) Parse(files ...File) (*Document, error) { return p.parse(sourceOf(files), true) }

// parse fetches what the references stand for, or else finds it in src.
func (p *Parser) parse(src Source, fetch bool) (*Document, error) {
	files, spent, err := p.parseFiles(src.texts())
	if err != nil {
		return nil, err
	}
	d := &Document{source: src, remote: p.Remote, files: files}
	g := gatherer{report: report{files: files}, parser: p, src: &d.source, fetch: fetch, spent: spent}
	for _, f := range files {
		if f.references {
			g.gather(&f.root)
		}
	}
	if err := g.err(); err != nil {
		return nil, err
	}
	d.assemble()
	return d, nil
}

// parseFiles reports the first syntax error of every file.
func (p *Parser) parseFiles(files []File) (set fileSet, spent cost, err error) {
	if err := checkSize(files); err != nil {
		return nil, spent, err
	}
	last := p.parsed
	set, base := p.reuse(files)
	var problems Problems
	for i, file := range files {
		if set[i] == nil {
			earlier := cmp.Or(last[fileKey{file.Name, file.Dir}], new(parsedFile))
			set[i], err = parseFile(file, base, spent, earlier.outline)
		}
		f := set[i]
		if f == nil {
			problems = append(problems, err.(Problems)...)
			if len(problems) >= maxProblems || problems.pastLimit() {
				break
			}
			continue
		}
		p.parsed[fileKey{f.Name, f.Dir}] = f
		base, spent = max(base, f.base+f.lines), spent.plus(f.cost)
		if err := spent.err(); err != nil {
			problems = append(problems, &Problem{File: f.Name, Err: err})
			break
		}
	}
	if problems != nil {
		return nil, spent, problems
	}
	return set, spent, nil
}

// pastLimit reports whether the rest of the document is not worth parsing.
func (ps Problems) pastLimit() bool {
	for _, p := range ps {
		if p.Err == errValues || p.Err == errExpansion || p.Err == errMappings {
			return true
		}
	}
	return false
}

// reuse returns the files that are parsed already, with nil for the others,
// and the last line number that they use. It forgets all other files.
func (p *Parser) reuse(files []File) (set fileSet, base int) {
	set, last := make(fileSet, len(files)), p.parsed
	p.parsed = make(map[fileKey]*parsedFile, len(files))
	for i, file := range files {
		key := fileKey{file.Name, file.Dir}
		if f := last[key]; f != nil && bytes.Equal(f.Text, file.Text) {
			set[i], base = f, max(base, f.base+f.lines)
			delete(last, key) // a file that is given twice needs two ranges of lines
		}
	}
	if base > math.MaxInt32-2*MaxSize {
		return make(fileSet, len(files)), 0 // start again before line numbers overflow
	}
	return set, base
}
