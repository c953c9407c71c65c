package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/kin/kin/config"
)

func TestDocumentsInTheManual(t *testing.T) {
	page, err := os.ReadFile("../../docs/configuration.md")
	blocks := regexp.MustCompile("(?s)```yaml\r?\n(.*?)```").FindAllSubmatch(page, -1)
	if len(blocks) == 0 {
		t.Fatal("no documents: ", err)
	}
	dir := t.TempDir()
	t.Setenv("ADDRESS", "127.0.0.1:8443")
	for _, name := range []string{"cert.pem", "key.pem"} {
		os.WriteFile(filepath.Join(dir, name), []byte("PEM"), 0o600)
	}
	// Each is checked as a file laid over those before it.
	var files []config.File
	for i, block := range blocks {
		files = append(files, config.File{Name: fmt.Sprint("example ", i+1), Dir: dir, Text: block[1]})
		doc, err := new(config.Parser).Parse(files...)
		if err == nil {
			err = config.Check(t.Context(), doc, config.Options{})
		}
		if err != nil {
			t.Error(err)
		}
	}
}
