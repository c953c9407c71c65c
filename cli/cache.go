package cli

import (
	"fmt"
	"os"

	"github.com/kin/kin/config"
	"github.com/kin/kin/source"
	"github.com/kin/kin/visit/jsonvisit"
)

const cacheVersion = 1

// A cache is a file with the last revision of a URL that was applied.
type cache struct {
	file, url string
	parse     func(...config.File) (*config.Document, error)
}

// cacheContent holds texts only, so the values of references never reach the disk.
type cacheContent struct {
	Version  int          `kin:"version,required"`
	URL      string       `kin:"url,required"`
	Revision int64        `kin:"revision,required"`
	Texts    []cachedText `kin:"texts,required"`
}

type cachedText struct {
	Name string `kin:"name,required"`
	Text []byte `kin:"text"`
}

func (c *cache) save(r source.Revision) error {
	content := cacheContent{Version: cacheVersion, URL: c.url, Revision: r.Number}
	for _, f := range r.Document.Texts() {
		content.Texts = append(content.Texts, cachedText{f.Name, f.Text})
	}
	data, err := jsonvisit.Marshal(content)
	if err == nil {
		err = replaceFile(c.file, data)
	}
	if err != nil {
		return fmt.Errorf("--cache: %w", err)
	}
	return nil
}

func (c *cache) load() (source.Revision, error) {
	var content cacheContent
	data, err := os.ReadFile(c.file)
	if err == nil {
		err = jsonvisit.Unmarshal(data, &content)
	}
	switch {
	case err != nil:
		return source.Revision{}, err
	case content.Version != cacheVersion:
		return source.Revision{}, fmt.Errorf("it has version %d, and this program reads %d", content.Version, cacheVersion)
	case content.URL != c.url:
		return source.Revision{}, fmt.Errorf("it holds the document of %s", content.URL)
	}
	var files []config.File
	for _, t := range content.Texts {
		files = append(files, config.File{Name: t.Name, Text: t.Text})
	}
	doc, err := c.parse(files...)
	return source.Revision{Number: content.Revision, Document: doc}, err
}
