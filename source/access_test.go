package source

import (
	"os"
	"strings"
	"testing"

	"github.com/kin/kin/config"
)

func TestAccess(t *testing.T) {
	dir := t.TempDir()
	write(t, dir+"/open/a", "allowed")
	write(t, dir+"/second/b", "allowed")
	write(t, dir+"/opener/c", "private")
	check(t, os.Symlink("a", dir+"/open/near"))
	check(t, os.Symlink("../opener/c", dir+"/open/far"))
	for name, value := range map[string]string{"PORT": "allowed", "APP_X": "allowed", "PORTS": "private"} {
		t.Setenv(name, value)
	}
	parse, err := Access{Env: []string{"PORT", "APP_*"}, Dirs: []string{dir + "/open", dir + "/second"}}.Parser()
	check(t, err)
	for reference, want := range map[string]string{
		"$env: PORT":                  "allowed",
		"$env: APP_X":                 "allowed",
		"$env: PORTS":                 "--allow-env",
		"$env: PORTS, default: x":     "--allow-env",
		"$expand: '${PORTS:-x}'":      "--allow-env",
		"$file: a":                    "allowed",
		"$file: near":                 "allowed",
		"$file: " + dir + "/second/b": "allowed",
		"$file: missing":              "no such file",
		"$file: .":                    "not a regular file",
		"$file: far":                  "escapes",
		"$file: ../opener/c":          "escapes",
		"$file: " + dir + "/opener/c": "--allow-dir",
		"$file: " + dir + "/missing":  "--allow-dir",
	} {
		var got string
		doc, err := parse(config.File{Name: "a.yaml", Dir: dir + "/opener", Text: []byte("x-v: {" + reference + "}")})
		if err != nil {
			got = err.Error()
		} else {
			src := doc.Source()
			for _, values := range []map[string][]byte{src.Env, src.Files} {
				for _, value := range values {
					got += string(value)
				}
			}
			for _, why := range src.Unreadable {
				got += why
			}
		}
		if !strings.Contains(got, want) || strings.Contains(got, "private") {
			t.Errorf("{%s} gives %q, want %q", reference, got, want)
		}
	}
	if _, err := (Access{Dirs: []string{dir + "/missing"}}).Parser(); err == nil {
		t.Error("a missing folder is allowed")
	}
}
