// Package doctest keeps the manual true to the code.
package doctest

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var repository = os.DirFS("../..")

// read returns the files with a suffix, by path.
func read(t *testing.T, suffix string) map[string]string {
	files := map[string]string{}
	err := fs.WalkDir(repository, ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() || !strings.HasSuffix(name, suffix) {
			return err
		}
		data, err := fs.ReadFile(repository, name)
		files[name] = strings.ReplaceAll(string(data), "\r\n", "\n")
		return err
	})
	if err != nil || len(files) == 0 {
		t.Fatalf("found %d files: %v", len(files), err)
	}
	return files
}

// squeeze drops the white space that gofmt and indentation decide.
func squeeze(code string) string { return strings.Join(strings.Fields(code), " ") }

var (
	goBlock = regexp.MustCompile("(?ms)^ *```go\n(.*?)^ *```")
	gap     = regexp.MustCompile(`(?m)^\s*// \.\.\.$`)
	link    = regexp.MustCompile(`\]\(([^)#:]*)(#[^)]*)?\)`)
	fenced  = regexp.MustCompile("(?ms)^ *```.*?^ *```|`[^`\n]*`")
	heading = regexp.MustCompile(`(?m)^#+ (.*)$`)
	unsaid  = regexp.MustCompile(`[^a-z0-9_ -]`)
)

func TestCodeIsFromCompiledFiles(t *testing.T) {
	var sources []string
	for _, code := range read(t, ".go") {
		sources = append(sources, squeeze(code))
	}
	for name, page := range read(t, ".md") {
		for _, block := range goBlock.FindAllStringSubmatch(page, -1) {
			if !slices.ContainsFunc(sources, func(source string) (found bool) {
				for _, part := range gap.Split(block[1], -1) {
					if _, source, found = strings.Cut(source, squeeze(part)); !found {
						break
					}
				}
				return found
			}) {
				t.Errorf("%s: no Go file has\n%s", name, block[1])
			}
		}
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	pages := read(t, ".md")
	for name, page := range pages {
		for _, m := range link.FindAllStringSubmatch(fenced.ReplaceAllString(page, ""), -1) {
			target := name
			if m[1] != "" {
				target = path.Join(path.Dir(name), m[1])
			}
			if _, err := fs.Stat(repository, target); err != nil {
				t.Errorf("%s: %v", name, err)
			} else if text, isPage := pages[target]; isPage && m[2] != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(text, -1), func(h []string) bool {
				return "#"+strings.ReplaceAll(unsaid.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == m[2]
			}) {
				t.Errorf("%s: %s has no heading %s", name, target, m[2])
			}
		}
		if path.Dir(name) == "docs" && !strings.Contains(pages["README.md"], "]("+name+")") {
			t.Errorf("the README does not list %s", name)
		}
	}
}
