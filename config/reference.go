package config

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/kin/kin/visit"
)

// The keys that make a mapping stand for a value from elsewhere.
const (
	keyEnv  = "$env"
	keyFile = "$file"
	keyKeep = "$keep"
)

func isReferenceKey(name string) bool { return name == keyEnv || name == keyFile || name == keyKeep }

// looksLikeReferenceKey reports whether name is such a key after any number of
// dollar signs. A map that really has one is written with one more.
func looksLikeReferenceKey(name string) bool {
	return strings.HasPrefix(name, "$") && isReferenceKey("$"+strings.TrimLeft(name, "$"))
}

// referenceIn returns the member that makes n a reference, or nil.
func referenceIn(n *visit.Node) *visit.Member {
	for i := range n.Members {
		if isReferenceKey(n.Members[i].Name) {
			return &n.Members[i]
		}
	}
	return nil
}

func isText(n *visit.Node) bool { return n.Kind == visit.NodeString || n.Kind == visit.NodeText }

// A gatherer reads what a document refers to into its Source. What cannot be
// read is reported later, where it is used.
type gatherer struct {
	*reader
	doc  *Document
	read int64 // bytes of files so far
}

func (g *gatherer) gather(n *visit.Node) {
	if ref := referenceIn(n); ref != nil && isText(&ref.Value) {
		if !g.doc.remote {
			g.fetch(ref.Name, ref.Value.Text)
		}
		content, _ := g.doc.content(ref)
		// Read into a list or map, the text is split at commas and dots.
		g.expand(at(n), weigh(len(content))+bytes.Count(content, []byte(","))+bytes.Count(content, []byte(".")))
	}
	for i := 0; i < len(n.Items) && !g.stopped; i++ {
		g.gather(&n.Items[i])
	}
	for i := 0; i < len(n.Members) && !g.stopped; i++ {
		g.gather(&n.Members[i].Value)
	}
}

func (g *gatherer) fetch(key, name string) {
	src := &g.doc.source
	if src.Env == nil {
		src.Env, src.Files, src.Unreadable = map[string][]byte{}, map[string][]byte{}, map[string]string{}
	}
	switch key {
	case keyEnv:
		if _, done := src.Env[name]; done {
			return
		}
		if value, ok := os.LookupEnv(name); ok {
			src.Env[name] = []byte(value)
		}
	case keyFile:
		if _, done := src.Files[name]; done || src.Unreadable[name] != "" {
			return
		}
		content, err := g.readFile(src.locate(name))
		if e, ok := errors.AsType[*fs.PathError](err); ok {
			err = e.Err
		}
		if err != nil {
			src.Unreadable[name] = err.Error()
		} else {
			src.Files[name] = content
		}
	}
}

func (g *gatherer) readFile(path string) ([]byte, error) {
	// Opening a pipe or a terminal could wait for ever.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("not a regular file")
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	content, err := io.ReadAll(io.LimitReader(f, MaxSize-g.read+1))
	if g.read += int64(len(content)); g.read > MaxSize {
		return nil, fmt.Errorf("the files of one document may hold %d MiB in all", MaxSize>>20)
	}
	return content, err
}

// content returns the bytes that a $env or $file stands for.
func (d *Document) content(ref *visit.Member) ([]byte, error) {
	name := ref.Value.Text
	if ref.Name == keyEnv {
		if value, ok := d.source.Env[name]; ok {
			return value, nil
		}
		return nil, fmt.Errorf("environment variable %s is not set", brief(name))
	}
	if content, ok := d.source.Files[name]; ok {
		return content, nil
	}
	why, ok := d.source.Unreadable[name]
	if !ok {
		why = "the caller did not send it"
	}
	return nil, fmt.Errorf("cannot read %s: %s", brief(name), brief(why))
}

// follow returns the value that the reference n stands for, as a type of the
// given kind takes it.
func (d *Document) follow(n *visit.Node, kind visit.Kind) (visit.Node, error) {
	ref := referenceIn(n)
	value := visit.Node{Kind: visit.NodeText, Dialect: visit.Person, Line: n.Line, Column: n.Column}
	switch {
	case ref.Name == keyKeep:
		return value, errors.New("$keep stands only for a secret")
	case len(n.Members) > 1:
		return value, fmt.Errorf("%s must be the only key of its mapping", ref.Name)
	case !isText(&ref.Value):
		return value, fmt.Errorf("%s takes a name", ref.Name)
	}
	content, err := d.content(ref)
	if err != nil {
		return value, err
	}
	if ref.Name == keyFile {
		if kind == visit.KindBytes {
			value.Text = base64.StdEncoding.EncodeToString(content)
			return value, nil
		}
		content = trimLine(bytes.TrimPrefix(content, byteOrderMark))
	}
	if !utf8.Valid(content) {
		return value, fmt.Errorf("%s is not UTF-8 text", brief(ref.Value.Text))
	}
	value.Text = string(content)
	return value, nil
}

// trimLine drops the line ending that editors and echo put after a password
// or a number. Text of several lines stays as it is.
func trimLine(text []byte) []byte {
	if line := bytes.TrimRight(text, "\r\n"); !bytes.Contains(line, []byte("\n")) {
		return line
	}
	return text
}
