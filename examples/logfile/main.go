// Logfile is the smallest useful kin host: one class, and the command line.
//
//	logfile run --object logfile,id=log,path=app.log --qmp unix:app.sock
//	logfile set log level debug --connect unix:app.sock
package main

import (
	"context"
	"log/slog"
	"os"

	"github.com/kin/kin"
	"github.com/kin/kin/cli"
)

// A Logfile notes each change of its level in a file.
type Logfile struct {
	kin.Object                     // the first field is the parent class
	Path       string              `kin:"path,required" doc:"file to append to"`
	Level      kin.Var[slog.Level] `kin:"level" default:"info" doc:"may change while running"`
}

func (l *Logfile) open(ctx context.Context) error {
	f, err := os.OpenFile(l.Path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	kin.Defer(l, f.Close) // runs once the last user lets go
	log := slog.New(slog.NewTextHandler(f, nil))
	l.Level.Observe(func(_, now slog.Level) { log.Info("level", "now", now) }, kin.Initial(), kin.Until(l))
	return nil
}

func main() {
	kin.Define("logfile", func(c *kin.Def[Logfile]) { c.UserCreatable(); c.OnRealize((*Logfile).open) })
	cli.Main() // run, check, plan, apply, tree, get, set, watch, web ...
}
