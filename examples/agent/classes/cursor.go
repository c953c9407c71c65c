package classes

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"
)

// A cursor is a place in a log file, which may be rotated or truncated.
type cursor struct {
	path string

	mu     sync.Mutex // an input and its successor may both advance it for a moment
	file   *os.File   // nil until there is one
	offset int64      // of the first line that has not been delivered
}

// advance delivers the lines that are new. It stops at one that deliver refuses,
// and starts with that one the next time.
func (c *cursor) advance(deliver func(line string) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.file != nil {
		info, err := c.file.Stat()
		if err != nil {
			return err
		}
		// A writer stays with a renamed file until it has opened the new one.
		next, err := os.Stat(c.path)
		rotated := err == nil && !os.SameFile(info, next) && next.Size() > 0
		if err := c.read(deliver, rotated); err != nil || !rotated {
			return err
		}
		c.file.Close()
		c.file, c.offset = nil, 0
	}
	if err := c.open(); err != nil || c.file == nil {
		return err
	}
	return c.read(deliver, false)
}

// open leaves c.file nil if there is no file yet.
func (c *cursor) open() error {
	info, err := os.Stat(c.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err == nil && !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a regular file", c.path)
	}
	c.file, err = os.Open(c.path)
	return err
}

// read goes as far as the file's present end. It leaves a line that has no end
// yet, unless the file is complete.
func (c *cursor) read(deliver func(string) error, complete bool) error {
	info, err := c.file.Stat()
	if err != nil {
		return err
	}
	if info.Size() < c.offset { // it was truncated
		c.offset = 0
	}
	lines := bufio.NewReader(io.NewSectionReader(c.file, c.offset, info.Size()-c.offset))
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
		c.offset += int64(len(line))
	}
}

// Close is called by kin, when the last input that shares the cursor has gone.
func (c *cursor) Close() error {
	if c.file == nil {
		return nil
	}
	return c.file.Close()
}
