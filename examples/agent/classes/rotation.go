package classes

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Rotation renames or copies a log, and may do so again before a cursor has caught
// up. So the cursor reads the log's old files too, in the order of their last writes.

// A place is a position in a file, with what it takes to know that file under another name.
type place struct {
	offset   int64  // of the first line that has not been delivered
	sum      uint32 // of the file's start
	modified int64  // the file's time when it was last read, in Unix nanoseconds
}

func placeIn(file *os.File, offset int64, info fs.FileInfo) place {
	start := make([]byte, min(offset, 1024))
	file.ReadAt(start, 0) // a failure gives a sum that will not match
	return place{offset, crc32.ChecksumIEEE(start), info.ModTime().UnixNano()}
}

func (p place) isIn(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && info.Size() >= p.offset && placeIn(file, p.offset, info).sum == p.sum
}

func (p place) isAt(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return p.isIn(file)
}

// rotatedSuffix matches what follows the log's name in app.log.1 or app.log-20270102.
var rotatedSuffix = regexp.MustCompile(`^[._-][0-9][0-9._-]*$`)

// rotated returns the log's old files, oldest first.
func (c *cursor) rotated() (files []fs.FileInfo) {
	entries, _ := os.ReadDir(filepath.Dir(c.path)) // the log itself may be readable all the same
	for _, entry := range entries {
		suffix, ok := strings.CutPrefix(entry.Name(), filepath.Base(c.path))
		if !ok || !rotatedSuffix.MatchString(suffix) || !entry.Type().IsRegular() {
			continue
		}
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int {
		return cmp.Or(a.ModTime().Compare(b.ModTime()), strings.Compare(b.Name(), a.Name()))
	})
	return files
}

func (c *cursor) beside(file fs.FileInfo) string {
	return filepath.Join(filepath.Dir(c.path), file.Name())
}

// current describes the file that has the log's name, or returns nil if none has.
func (c *cursor) current() (fs.FileInfo, error) {
	info, err := os.Stat(c.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err == nil && !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", c.path)
	}
	return info, err
}

// nextFile returns the file that follows the open one, or "" while that may still grow.
func (c *cursor) nextFile() (string, error) {
	info, err := c.file.Stat()
	if err != nil {
		return "", err
	}
	current, err := c.current()
	if err != nil || os.SameFile(info, current) {
		return "", err
	}
	files := c.rotated()
	next := slices.IndexFunc(files, func(f fs.FileInfo) bool { return os.SameFile(f, info) }) + 1
	if next == 0 { // it has been deleted, or moved away
		next = slices.IndexFunc(files, func(f fs.FileInfo) bool { return f.ModTime().After(info.ModTime()) })
	}
	// A writer stays with a renamed file until it has opened the new one.
	for ; 0 <= next && next < len(files); next++ {
		if files[next].Size() > 0 {
			return c.beside(files[next]), nil
		}
	}
	if current != nil && current.Size() > 0 {
		return c.path, nil
	}
	return "", nil
}

// findPlace opens the file that has the cursor's place or, if that is gone, the first one after it.
func (c *cursor) findPlace() error {
	wanted := c.place
	var later []string // written since the place was read
	for _, f := range c.rotated() {
		written := f.ModTime().UnixNano()
		if written > wanted.modified || written == wanted.modified && wanted.offset > 0 {
			later = append(later, c.beside(f))
		}
	}
	current, err := c.current()
	if current != nil {
		later = append(later, c.path)
	}
	if later == nil || err != nil {
		return err
	}
	i := slices.IndexFunc(later, wanted.isAt)
	if err := c.open(later[max(i, 0)]); err != nil || i < 0 {
		return err
	}
	c.place = wanted
	return nil
}
