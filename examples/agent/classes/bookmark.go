package classes

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"
)

// A bookmark is a file that keeps a cursor's place while the agent is not running.

// resume goes to the bookmark's place or, without one, to the end of the log's last whole line.
func (c *cursor) resume(bookmark string) error {
	c.place = place{modified: time.Now().UnixNano()}
	text, err := os.ReadFile(bookmark)
	if bookmark == "" || errors.Is(err, fs.ErrNotExist) {
		return c.skipToEnd()
	} else if err != nil {
		return err
	}
	var p place
	if _, bad := fmt.Sscan(string(text), &p.offset, &p.sum, &p.modified); bad == nil && p.offset >= 0 {
		c.place = p // else it reads the whole log again, and misses nothing
	}
	return c.findPlace()
}

func (c *cursor) skipToEnd() error {
	info, err := c.current()
	if info == nil {
		return err
	}
	if err := c.open(c.path); err != nil {
		return err
	}
	c.place.offset = max(0, info.Size()-64<<10)
	return c.read(func(string) error { return nil }, false)
}

// save brings the bookmark up to date, if there is one.
func (c *cursor) save(bookmark string) error {
	if bookmark == "" {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	text := fmt.Sprintln(c.place.offset, c.place.sum, c.place.modified)
	if old, _ := os.ReadFile(bookmark); string(old) == text {
		return nil
	}
	if err := os.WriteFile(bookmark+".new", []byte(text), 0o600); err != nil {
		return err
	}
	return os.Rename(bookmark+".new", bookmark)
}
