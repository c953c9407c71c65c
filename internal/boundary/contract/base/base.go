// Package base holds the host's classes of the contract suite.
package base

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/visit"
)

// A Tool is the parent of the classes under test.
type Tool struct {
	kin.Object
	Label   string             `kin:"label" default:"plain"`
	Gain    kin.Var[int64]     `kin:"gain" default:"1" range:"0..100"`
	Journal kin.Link[*Journal] `kin:"journal"`
	Uses    kin.Counter        `kin:"uses"`
	Heat    kin.Gauge          `kin:"heat"`
	greeted int                // only the host's copy counts
}

// A Journal records what tools tell it.
type Journal struct {
	kin.Object
	Title  string              `kin:"title"`
	Token  string              `kin:"token,secret"`
	Page   kin.Var[int]        `kin:"page"`
	Bell   kin.Signal[string]  `kin:"bell"`
	Reads  kin.Counter         `kin:"reads"`
	Next   kin.Link[*Journal]  `kin:"next"`
	Copies kin.Links[*Journal] `kin:"copies"`

	// Answer, if set, implements Ask.
	Answer func(context.Context, string) (string, error)
	mu     sync.Mutex
	lines  []string
}

// A Record has a member of most kinds.
type Record struct {
	Low    int64
	High   uint64
	Text   string
	Data   []byte
	Wait   time.Duration
	Size   visit.Size
	Header map[string][]string
	Next   *Record
	Owner  *Journal
}

// A Command tells a tool which part of its code to run.
type Command struct {
	Do, Text string
	With     *Journal
}

// The methods.
var (
	Greet = kin.NewMethod[Tool, string, string]("greet")
	Echo  = kin.NewMethod[Tool, Record, Record]("echo")
	Run   = kin.NewMethod[Tool, Command, string]("run")
	Count = kin.NewMethod[Tool, *Journal, int]("count")
	Write = kin.NewMethod[Journal, string, kin.Void]("write")
	Read  = kin.NewMethod[Journal, string, int]("read")
	Ask   = kin.NewMethod[Journal, string, string]("ask")
)

// A Region is a service that is plain data.
type Region string

// ErrWorn is a sentinel that both sides know.
var ErrWorn = errors.New("the tool is worn")

// A QuotaError is an error with data.
type QuotaError struct{ Limit uint64 }

func (e *QuotaError) Error() string { return fmt.Sprint("over the quota of ", e.Limit) }

// Take returns the lines written since the last Take.
func (j *Journal) Take() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	lines := j.lines
	j.lines = nil
	return lines
}

func (j *Journal) write(_ context.Context, line string) (kin.Void, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, line)
	return kin.Void{}, nil
}

// A Ledger is a journal that cannot run beside its successor.
type Ledger struct{ Journal }

func init() {
	kin.Define("ledger", func(c *kin.Def[Ledger]) {
		c.Exclusive()
		c.OnRealize(func(l *Ledger, ctx context.Context) (err error) {
			if l.Answer != nil {
				_, err = l.Answer(ctx, "realize")
			}
			return err
		})
	})
	kin.Define("tool", func(c *kin.Def[Tool]) {
		c.Abstract()
		c.Optional(Echo, Run, Count)
		kin.Implement(c, Greet, func(t *Tool, _ context.Context, name string) (string, error) {
			t.greeted++
			return fmt.Sprintf("hello %s #%d", name, t.greeted), nil
		})
		c.OnRealize(func(t *Tool, _ context.Context) error { t.greeted = 10; return nil })
	})
	kin.Define("journal", func(c *kin.Def[Journal]) {
		c.UserCreatable()
		kin.Implement(c, Write, (*Journal).write)
		kin.Implement(c, Ask, func(j *Journal, ctx context.Context, q string) (string, error) { return j.Answer(ctx, q) })
		kin.Implement(c, Read, func(_ *Journal, _ context.Context, s string) (int, error) { return len(s), io.EOF })
		c.Property(kin.Computed("lines", func(j *Journal) (int, error) {
			j.mu.Lock()
			defer j.mu.Unlock()
			return len(j.lines), nil
		}, nil))
	})
}
