package classes

import (
	"context"
	"encoding/json"
	"os"

	"github.com/kin/kin"
)

// A FileOutput appends metrics to a file.
type FileOutput struct {
	kin.Object
	Path    string      `kin:"path,required" doc:"the file to append to"`
	Written kin.Counter `kin:"written" doc:"how many metrics it has written"`

	file *os.File
}

func init() {
	kin.Define("file-output", func(c *kin.Def[FileOutput]) {
		c.Doc("appends metrics to a file, as lines of JSON")
		c.UserCreatable()
		c.OnRealize((*FileOutput).open)
	})
}

func (o *FileOutput) open(context.Context) (err error) {
	if o.file, err = os.OpenFile(o.Path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); err != nil {
		return err
	}
	kin.Defer(o, o.file.Close)
	return nil
}

func (o *FileOutput) Push(_ context.Context, m Metric) error {
	err := json.NewEncoder(o.file).Encode(m)
	if err == nil {
		o.Written.Add(1)
	}
	kin.Degrade(o, err)
	return err
}
