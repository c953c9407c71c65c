package source

import (
	"os"
	"testing"
)

// This is all that a host has for files that it does not own.
func TestInotifySeesWriters(t *testing.T) {
	dir, elsewhere := t.TempDir(), t.TempDir()+"/link"
	write(t, dir+"/old.yaml", "")
	check(t, os.Link(dir+"/old.yaml", elsewhere))
	var w writers
	defer w.close()
	w.follow([]string{dir, dir + "/old.yaml"})
	for written, seen := range map[string]string{dir + "/old.yaml": "/old.yaml", elsewhere: "/old.yaml", dir + "/new.yaml": "/new.yaml"} {
		want := func(open bool) {
			t.Helper()
			w.follow([]string{dir, dir + "/old.yaml", dir + seen})
			w.update()
			if w.sawWrite(dir+seen) != open {
				t.Errorf("%s, written as %s: want open to be %v", seen, written, open)
			}
		}
		f, err := os.Create(written)
		check(t, err)
		_, err = f.WriteString("half")
		check(t, err)
		want(true)
		check(t, f.Close())
		want(false)
	}
}
