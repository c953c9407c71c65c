package classes

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/kin/kin"
)

// A cursor is a place in a log file, which may be rotated or truncated.
type cursor struct {
	path string

	mu      sync.Mutex // an input and its successor may both advance it for a moment
	file    *os.File   // nil until there is one
	place   place
	readers []kin.Instance
}

// claim refuses a second input, which would get only the lines that the first did not.
func (c *cursor) claim(in kin.Instance) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.readers = slices.DeleteFunc(c.readers, func(r kin.Instance) bool { return r == in || kin.StateOf(r) > kin.Realized })
	for _, other := range c.readers {
		if !kin.Leaving(other) {
			return fmt.Errorf("%s reads %s already; an aggregator can feed several outputs", kin.Path(other), c.path)
		}
	}
	c.readers = append(c.readers, in)
	return nil
}

// advance delivers the lines that are new. It stops at one that deliver refuses,
// and starts with that one the next time.
func (c *cursor) advance(deliver func(line string) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.file == nil || !c.place.isIn(c.file) { // it was truncated, perhaps after a copy was made
		if err := c.findPlace(); err != nil {
			return err
		}
	}
	for c.file != nil {
		next, err := c.nextFile()
		if err != nil {
			return err
		}
		if err := c.read(deliver, next != ""); err != nil || next == "" {
			return err
		}
		if err := c.open(next); err != nil {
			return err
		}
	}
	return nil
}

// open moves the cursor to the start of a file.
func (c *cursor) open(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	c.Close()
	c.file, c.place = file, place{modified: c.place.modified}
	return nil
}

// read goes as far as the file's present end. It leaves a line that has no end
// yet, unless the file is complete.
func (c *cursor) read(deliver func(string) error, complete bool) error {
	info, err := c.file.Stat()
	if err != nil {
		return err
	}
	offset := c.place.offset
	defer func() { c.place = placeIn(c.file, offset, info) }()
	lines := bufio.NewReader(io.NewSectionReader(c.file, offset, max(0, info.Size()-offset)))
	for {
		line, err := lines.ReadString('\n')
		if err == io.EOF && (line == "" || !complete) {
			return nil
		} else if err != nil && err != io.EOF {
			return err
		}
		if text := strings.Trim(line, " \t\r\n\ufeff"); text != "" {
			if err := deliver(text); err != nil {
				return err
			}
		}
		offset += int64(len(line))
	}
}

// Close is called by kin, when the last input that shares the cursor has gone.
func (c *cursor) Close() error {
	if c.file == nil {
		return nil
	}
	return c.file.Close()
}
