// This program is a module with state, in the versions that the linker sets.
package main

import (
	"context"
	"fmt"
	"os"
	"sync"

	"github.com/kin/kin"
	"github.com/kin/kin/wasm/guest"
)

var version = "1"

type meter struct {
	kin.Object
	Level kin.Var[int] `kin:"level,readonly" state:""`

	mu     sync.Mutex
	total  uint32         `state:""`
	byWord map[string]int `state:""`
	key    string         `state:",secret"`
	events []string
}

// A wideMeter is the meter from version 3 on. Only version 4 can convert the total.
type wideMeter struct {
	kin.Object
	Level kin.Var[int] `kin:"level,readonly" state:""`

	total  uint64         `state:""`
	byWord map[string]int `state:""`
	key    string         `state:",secret"`
	unit   string         `state:"" default:"m"`
}

// A dial has no state, only read-only properties.
type dial struct {
	kin.Object
	Turns   kin.Var[int]    `kin:"turns,readonly"`
	Clicks  kin.Counter     `kin:"clicks"`
	Version kin.Var[string] `kin:"version,readonly"`
}

// A diary hands over a field that another version cannot see.
type diary struct {
	kin.Object
	pages int
}

// A tally hands over a Counter, which any version can read.
type tally struct {
	kin.Object
	Marks  kin.Counter     `kin:"marks"`
	Before kin.Var[uint64] `kin:"before"`
}

var (
	count = kin.NewMethod[kin.Object, string, kin.Void]("count")
	crash = kin.NewMethod[kin.Object, kin.Void, kin.Void]("crash")
	show  = kin.NewMethod[kin.Object, kin.Void, string]("show")
)

func init() {
	if version >= "3" {
		defineWideMeter()
	} else {
		defineMeter()
	}
	kin.Define("dial", func(c *kin.Def[dial]) {
		c.UserCreatable()
		c.OnRealize(func(d *dial, _ context.Context) error { return d.Version.Set(version) })
		kin.Implement(c, count, func(d *dial, _ context.Context, _ string) (kin.Void, error) {
			d.Clicks.Add(2)
			return kin.Void{}, d.Turns.Set(d.Turns.Get() + 1)
		})
	})
	kin.Define("diary", func(c *kin.Def[diary]) {
		c.UserCreatable()
		c.OnHandOver(func(d *diary, _ context.Context, old *diary) error { d.pages = old.pages; return nil })
	})
	kin.Define("tally", func(c *kin.Def[tally]) {
		c.UserCreatable()
		c.OnRealize(func(t *tally, _ context.Context) error { t.Marks.Add(3); return nil })
		c.OnHandOver(func(t *tally, _ context.Context, old *tally) error { return t.Before.Set(old.Marks.Get()) })
	})
	guest.Export(guest.Module{ID: "metering", Version: version})
}

func defineMeter() {
	kin.Define("meter", func(c *kin.Def[meter]) {
		note := func(event string) func(*meter, context.Context) error {
			return func(m *meter, _ context.Context) error { m.events = append(m.events, event); return nil }
		}
		c.UserCreatable()
		c.OnRealize(func(m *meter, _ context.Context) error { m.byWord = map[string]int{}; return m.Level.Set(0) })
		c.OnPause(note("pause"))
		c.OnResume(note("resume"))
		c.OnBeforeSave(note("save"))
		c.OnAfterLoad(note("load"))
		kin.Implement(c, count, func(m *meter, _ context.Context, word string) (kin.Void, error) {
			m.mu.Lock()
			defer m.mu.Unlock()
			m.total++
			m.byWord[word]++
			m.key = "hush"
			return kin.Void{}, m.Level.Set(m.Level.Get() + 1)
		})
		kin.Implement(c, crash, func(*meter, context.Context, kin.Void) (kin.Void, error) { os.Exit(1); return kin.Void{}, nil })
		kin.Implement(c, show, func(m *meter, _ context.Context, _ kin.Void) (string, error) {
			return fmt.Sprintln(version, m.total, m.Level.Get(), m.byWord, m.key, m.events), nil
		})
	})
}

func defineWideMeter() {
	kin.Define("meter", func(c *kin.Def[wideMeter]) {
		c.UserCreatable()
		if version == "4" {
			kin.ConvertState(c, "total", func(m *wideMeter, old uint32) error { m.total = uint64(old) * 1000; return nil })
		}
		kin.Implement(c, show, func(m *wideMeter, _ context.Context, _ kin.Void) (string, error) {
			return fmt.Sprintln(version, m.total, m.Level.Get(), m.byWord, m.key, m.unit), nil
		})
	})
}

func main() { guest.Main() }
