package classes

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
)

// A bookmark is a file that keeps a cursor's place while the agent is not running.

// resume opens the file at the bookmark or, without one, after its last whole line.
func (c *cursor) resume(bookmark string) error {
	if err := c.open(); err != nil || c.file == nil {
		return err
	}
	text, err := os.ReadFile(bookmark)
	if bookmark == "" || errors.Is(err, fs.ErrNotExist) {
		return c.skipToEnd()
	}
	if _, bad := fmt.Sscan(string(text), &c.offset); bad != nil || c.offset < 0 || c.place() != string(text) {
		c.offset = 0 // it is another file by now
	}
	return err
}

func (c *cursor) skipToEnd() error {
	info, err := c.file.Stat()
	if err != nil {
		return err
	}
	c.offset = max(0, info.Size()-64<<10)
	return c.read(func(string) error { return nil }, false)
}

// place returns the offset, and a checksum of the file's start by which to know it again.
func (c *cursor) place() string {
	start := make([]byte, min(c.offset, 1024))
	c.file.ReadAt(start, 0) // a failure gives a sum that will not match
	return fmt.Sprintln(c.offset, crc32.ChecksumIEEE(start))
}

// save brings the bookmark up to date, if there is one.
func (c *cursor) save(bookmark string) error {
	if bookmark == "" {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	place := c.place()
	if old, _ := os.ReadFile(bookmark); string(old) == place {
		return nil
	}
	if err := os.WriteFile(bookmark+".new", []byte(place), 0o600); err != nil {
		return err
	}
	return os.Rename(bookmark+".new", bookmark)
}
