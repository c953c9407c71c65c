package source

// Linux tells in two ways that a file is being written. It refuses a read lease
// while any process has the file open for writing, which is exact, but only the
// file's owner may ask. Anyone else must use inotify, which tells of writes and
// closes from the moment that a file or its folder is watched.

import (
	"encoding/binary"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// settleTime is how long files must rest before they are read, since
	// editors and deployments save in several steps.
	settleTime = 150 * time.Millisecond
	// writerPatience is how long after a write inotify's word is taken that a
	// close will follow. Setting a file's time looks like a write, and none does.
	writerPatience = time.Minute
)

// changeTime shows a write even if the writer has put the modification time back.
func changeTime(info fs.FileInfo) int64 { return info.Sys().(*syscall.Stat_t).Ctim.Nano() }

// writers knows which files are being written. Its zero value is ready to use.
type writers struct {
	inotify int
	places  map[string][]place  // for each path followed; nil until inotify is open
	written map[place]time.Time // and not closed since
}

// A place is what an event is about: a watched file, or a name in a watched folder.
type place struct {
	watch int32
	name  string
}

// follow watches what paths lead to now, and nothing else. A file is watched
// for writes by any route, and its folder for a new file that takes its name.
func (w *writers) follow(paths []string) {
	if w.places == nil {
		fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
		if err != nil {
			return // leases and settling remain
		}
		w.inotify, w.written = fd, map[place]time.Time{}
	}
	old, wanted := w.places, map[int32]bool{}
	w.places = map[string][]place{}
	for _, path := range paths {
		watch := func(target, name string) {
			const events = unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_MOVE | unix.IN_DELETE | unix.IN_EXCL_UNLINK
			if id, err := unix.InotifyAddWatch(w.inotify, target, events); err == nil {
				wanted[int32(id)] = true
				w.places[path] = append(w.places[path], place{int32(id), name})
			}
		}
		target, err := filepath.EvalSymlinks(path)
		if err != nil {
			target = path
		}
		watch(target, "")
		watch(filepath.Dir(target), filepath.Base(target))
	}
	for _, places := range old {
		for _, p := range places {
			if !wanted[p.watch] {
				unix.InotifyRmWatch(w.inotify, uint32(p.watch)) // fails if the file has gone
			}
		}
	}
}

// update takes in the events so far.
func (w *writers) update() {
	if w.places == nil {
		return
	}
	var buffer [16 << 10]byte
	for range 64 { // a busy folder may never run dry
		n, err := unix.Read(w.inotify, buffer[:])
		if err != nil {
			break
		}
		for rest := buffer[:n]; len(rest) > 0; {
			var e unix.InotifyEvent
			binary.Decode(rest, binary.NativeEndian, &e) // the kernel returns whole events
			rest = rest[unix.SizeofInotifyEvent:]
			w.record(place{e.Wd, unix.ByteSliceToString(rest[:e.Len])}, e.Mask)
			rest = rest[e.Len:]
		}
	}
	maps.DeleteFunc(w.written, func(_ place, last time.Time) bool { return time.Since(last) > writerPatience })
}

func (w *writers) record(p place, event uint32) {
	switch {
	case event&unix.IN_Q_OVERFLOW != 0:
		clear(w.written)
	case event&unix.IN_MODIFY != 0:
		w.written[p] = time.Now()
	default: // it was closed, or the name now means another file
		delete(w.written, p)
	}
}

// has reports whether a file is being written.
func (w *writers) has(path string) bool {
	if open, known := askLease(path); known {
		return open
	}
	return w.sawWrite(path)
}

func (w *writers) sawWrite(path string) bool {
	for _, p := range w.places[path] {
		if _, ok := w.written[p]; ok {
			return true
		}
	}
	return false
}

// askLease reports whether some process has a file open for writing, if it can tell.
func askLease(path string) (open, known bool) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false, true
	}
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false, false
	}
	defer unix.Close(fd) // which ends the lease
	var system unix.Statfs_t
	if unix.Fstatfs(fd, &system) != nil {
		return false, false
	}
	switch uint32(system.Type) {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC:
		return false, false // these refuse a lease that their server has not granted
	}
	_, err = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK)
	return err == unix.EAGAIN, err == nil || err == unix.EAGAIN
}

func (w *writers) close() error {
	if w.places == nil {
		return nil
	}
	w.places = nil
	return unix.Close(w.inotify)
}
