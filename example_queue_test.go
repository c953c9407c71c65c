package kin_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"sync"
	"time"

	"github.com/kin/kin"
)

// A Mailer queues lines in a spool, which outlives it.
type Mailer struct {
	kin.Object
	spool *Spool
}

func (m *Mailer) start(context.Context) (err error) {
	m.spool, err = kin.Share(m, kin.Path(m), func() (*Spool, error) { return new(Spool), nil })
	kin.Every(m, time.Minute, func(ctx context.Context) error {
		kin.Degrade(m, m.spool.send(ctx)) // what was not sent stays for the next tick
		return nil
	})
	return err
}

// Close runs when the last mailer has gone: at removal or shutdown.
func (s *Spool) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	return s.send(ctx)
}

func (m *Mailer) Push(lines ...string) error {
	m.spool.mu.Lock()
	defer m.spool.mu.Unlock()
	m.spool.lines = append(m.spool.lines, lines...)
	return nil
}

type Spool struct {
	mu    sync.Mutex
	lines []string
}

func (s *Spool) send(context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	fmt.Println("sent", s.lines)
	s.lines = nil
	return nil
}

// A Pipeline passes each line through its editors, in order.
type Pipeline struct {
	kin.Object
	Editors kin.Links[Editor] `kin:"editors"`
	To      kin.Link[Sink]    `kin:"to,required"`
}

type Editor interface{ Edit(string) (string, error) }

func (p *Pipeline) write(ctx context.Context, line string) error {
	return p.Editors.Use(ctx, func(editors kin.Snapshot[Editor]) (err error) {
		for e := range editors.All() {
			if line, err = e.Edit(line); err != nil {
				return err
			}
		}
		return p.To.Use(ctx, func(s Sink) error { return s.Push(line) })
	})
}

type Capitals struct{ kin.Object }

func (*Capitals) Edit(line string) (string, error) { return strings.ToUpper(line), nil }

func init() {
	kin.Define("mailer", func(c *kin.Def[Mailer]) { c.OnRealize((*Mailer).start) })
	kin.Define[Pipeline]("pipeline", nil)
	kin.Define[Capitals]("capitals", nil)
}

// A shared queue outlasts even an object that fails, and so stops before its successor starts.
func ExampleShare() {
	ctx, root, old, next := context.Background(), kin.NewRoot(), kin.New[Mailer](), kin.New[Mailer]()
	if err := errors.Join(kin.Add(ctx, root, "mailer", old), old.Push("a")); err != nil {
		log.Fatal(err)
	}
	kin.Fail(old, errors.New("broken"))

	var c kin.Change
	defer c.Discard()
	if err := errors.Join(c.Replace(old, next), c.Commit(ctx)); err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(next.Push("b"), kin.Close(ctx, root)); err != nil {
		log.Fatal(err)
	}
	// Output: sent [a b]
}

func ExampleLinks() {
	ctx, root := context.Background(), kin.NewRoot()
	defer kin.Close(ctx, root)

	p := kin.New[Pipeline]()
	if err := errors.Join(kin.Add(ctx, p, "editors[*]", kin.New[Capitals]()), kin.Add(ctx, p, "to", kin.New[Mailer]()),
		kin.Add(ctx, root, "pipeline", p), p.write(ctx, "hello")); err != nil {
		log.Fatal(err)
	}
	// Output: sent [HELLO]
}
