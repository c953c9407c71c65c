package sandbox

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	// entryPrefix versions the cache's layout, and marks what prune may remove.
	entryPrefix = "v1-"
	// maxEntries bounds the cache. An entry is about four times its module's size.
	maxEntries = 32
)

// cacheEntry returns the directory for the machine code of one binary. Having
// one each lets a damaged entry be dropped alone.
func cacheEntry(dir, sum string) (string, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	info, err := os.Stat(dir)
	if err != nil {
		return "", err
	}
	// Whoever can write here can run code in the host.
	if !private(info) {
		return "", fmt.Errorf("%s must belong to this user and have mode 0700", dir)
	}
	entry := filepath.Join(dir, entryPrefix+sum)
	if now := time.Now(); os.Chtimes(entry, now, now) != nil {
		prune(dir, maxEntries-1)
	}
	return entry, os.MkdirAll(entry, 0o700)
}

// prune removes all but the most recently used entries, as far as it can.
func prune(dir string, keep int) {
	files, _ := os.ReadDir(dir)
	var entries []fs.FileInfo
	for _, f := range files {
		if info, err := f.Info(); err == nil && strings.HasPrefix(f.Name(), entryPrefix) && len(f.Name()) == len(entryPrefix)+64 {
			entries = append(entries, info)
		}
	}
	slices.SortFunc(entries, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, old := range entries[min(keep, len(entries)):] {
		os.RemoveAll(filepath.Join(dir, old.Name()))
	}
}
