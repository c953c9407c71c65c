package source

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, name, text string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(name), 0o700))
	check(t, os.WriteFile(name, []byte(text), 0o600))
}

// describe returns a revision's texts and the contents of its $files, or its error.
func describe(r Revision) string {
	if r.Err != nil {
		return "error: " + r.Err.Error()
	}
	var texts []string
	for _, f := range r.Document.Texts() {
		texts = append(texts, string(f.Text))
	}
	for _, path := range r.Document.Files() {
		texts = append(texts, string(r.Document.Source().Files[path]))
	}
	return strings.Join(texts, " | ")
}

// follow returns a function that checks what a source of paths says next: a
// revision or a notice. It is given the end of what that should be.
func follow(t *testing.T, paths ...string) (expect func(string)) {
	said := make(chan string, 100)
	s := Files(paths, func(format string, args ...any) { said <- fmt.Sprintf(format, args...) })
	_, err := s.Read(t.Context())
	check(t, err)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for {
			r, err := s.Next(t.Context())
			if err != nil {
				return
			}
			said <- describe(r)
		}
	}()
	t.Cleanup(func() {
		<-done
		check(t, s.Close())
	})
	return func(want string) {
		t.Helper()
		select {
		case got := <-said:
			if !strings.HasSuffix(got, want) {
				t.Fatalf("got %q, want %q", got, want)
			}
		case <-time.After(time.Minute):
			t.Fatalf("gave up waiting for %q", want)
		}
	}
}

func TestSwappedLink(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	deploy := func(release string) {
		write(t, dir+"/releases/"+release+"/app.yaml", "x-v: "+release)
		check(t, os.Symlink("releases/"+release, dir+"/next"))
		check(t, os.Rename(dir+"/next", dir+"/current"))
	}
	deploy("1")
	expect := follow(t, dir+"/current/app.yaml")
	for _, release := range []string{"2", "3"} {
		deploy(release)
		expect("x-v: " + release)
	}
}

// put makes a file appear whole, so that a test's pauses cannot show it half-made.
func put(t *testing.T, name, text string) {
	t.Helper()
	hidden := filepath.Dir(name) + "/.new"
	write(t, hidden, text)
	check(t, os.Rename(hidden, name))
}

func TestFolderMadeAgain(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir+"/conf/app.yaml", "x-v: 1")
	expect := follow(t, dir+"/conf/app.yaml")
	check(t, os.RemoveAll(dir+"/conf"))
	expect("no such file or directory")
	for _, text := range []string{"x-v: 2", "x-v: 3"} {
		put(t, dir+"/conf/app.yaml", text)
		expect(text)
	}
}

func TestFilesComeAndGo(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir+"/b.yaml", "x-b: 1")
	expect := follow(t, dir)
	write(t, dir+"/notes.txt", "no document")
	put(t, dir+"/b.yaml", "x-b: 1") // the same text is no revision
	put(t, dir+"/a.yaml", "x-a: {$file: value}")
	expect("x-a: {$file: value} | x-b: 1 | ")
	put(t, dir+"/value", "v")
	expect("x-b: 1 | v")
	check(t, os.Symlink("nowhere", dir+"/c.yaml"))
	expect("no such file or directory")
	check(t, os.Remove(dir+"/c.yaml"))
	expect("x-b: 1 | v")
	check(t, os.Remove(dir+"/b.yaml"))
	expect("x-a: {$file: value} | v")
}

// A hard link, like a bind mount, lets a file change with no event in its folder.
func TestWrittenByAnotherPath(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs the change time")
	}
	t.Parallel()
	seen, written := t.TempDir()+"/app.yaml", t.TempDir()+"/app.yaml"
	write(t, written, "x-v: 1")
	check(t, os.Link(written, seen))
	old, err := os.Stat(seen)
	check(t, err)
	expect := follow(t, seen)
	write(t, written, "x-v: 22")
	expect("x-v: 22")

	// Not even the size and the modification time need differ.
	for _, text := range []string{"x-v: 33", "x-v: 44"} {
		write(t, written, text)
		check(t, os.Chtimes(written, old.ModTime(), old.ModTime()))
		expect(text)
	}
}

func TestHalfWritten(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells of writers")
	}
	t.Parallel()
	for _, test := range []struct{ name, file, want string }{
		{"document", "app.yaml", "x-half: 12"},
		{"new document", "b.yaml", "x-half: 12 | v"},
		{"reference", "value", "x-half: 12"},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			write(t, dir+"/app.yaml", "x-v: {$file: value}")
			write(t, dir+"/value", "v")
			expect := follow(t, dir)
			f, err := os.Create(dir + "/" + test.file)
			check(t, err)
			defer f.Close()
			fmt.Fprint(f, "x-half: 1")
			expect(test.file + " to close it; SIGHUP reloads at once")
			fmt.Fprint(f, "2")
			check(t, f.Close())
			expect(test.want)
		})
	}
}

func TestHalfWrittenAtTheStart(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells of writers")
	}
	for _, test := range []struct {
		file, want string
		finishes   bool
	}{
		{"app.yaml", "x-half: 12", true},
		{"value", "x-half: 12", true},
		{"app.yaml", "x-half: 1", false},
	} {
		dir := t.TempDir()
		write(t, dir+"/app.yaml", "x-v: {$file: value}")
		synctest.Test(t, func(t *testing.T) {
			f, err := os.Create(dir + "/" + test.file)
			check(t, err)
			defer f.Close()
			fmt.Fprint(f, "x-half: 1")
			if test.finishes {
				time.AfterFunc(time.Second, func() { fmt.Fprint(f, "2"); f.Close() })
			}
			noticed := false
			s := Files([]string{dir}, func(string, ...any) { noticed = true })
			defer s.Close()
			r, err := s.Read(t.Context())
			check(t, err)
			if got := describe(r); !strings.HasSuffix(got, test.want) || noticed == test.finishes {
				t.Errorf("%+v: got %q, noticed %v", test, got, noticed)
			}
		})
	}
}

func TestNextEndsWithItsContext(t *testing.T) {
	s := Files([]string{t.TempDir()}, t.Logf)
	defer s.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := s.Next(ctx); err != context.Canceled {
		t.Errorf("got %v", err)
	}
}
