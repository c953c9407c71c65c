// Package parts holds the classes under test in the contract suite. One test
// links them in, and two others load them as a module of either kind.
package parts

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"strings"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/boundary/contract/base"
)

type mode int

func (mode) EnumValues() []string { return []string{"slow", "fast"} }

type blade struct {
	Teeth uint8 `range:"1..50" default:"3"`
	Mode  mode
}

// A Drill is the class "drill".
type Drill struct {
	base.Tool
	Bit    string                      `kin:"bit,required" doc:"what it drills with"`
	Serial string                      `kin:"serial"`
	Key    string                      `kin:"key,secret"`
	Addr   netip.Addr                  `kin:"addr"`
	Blades []blade                     `kin:"blades"`
	Mode   mode                        `kin:"mode"`
	Speed  kin.Var[uint64]             `kin:"speed" default:"7"`
	Level  kin.Var[slog.Level]         `kin:"level"`
	Holes  kin.Var[int]                `kin:"holes,readonly,gauge"`
	Spare  kin.Link[*base.Journal]     `kin:"spare"`
	Others kin.Links[*base.Journal]    `kin:"others"`
	Notes  kin.Children[*base.Journal] `kin:"notes"`
	Jammed kin.Signal[int]             `kin:"jammed"`
	Turns  kin.Counter                 `kin:"turns"`

	depth int
	kept  *base.Journal
}

// A Hammer is the class "hammer-drill".
type Hammer struct {
	Drill
	Peer kin.Link[*Drill] `kin:"peer,weak"`
}

type size struct{ Width, Height int }

var (
	area  = kin.NewMethod[kin.Object, size, int]("area")
	swap  = kin.NewMethod[kin.Object, *base.Journal, *base.Journal]("swap")
	boxed = kin.DefineInterface("boxed", func(c *kin.Def[kin.Object]) { c.Require(area) })
)

func init() {
	kin.Define("drill", func(c *kin.Def[Drill]) {
		c.Doc("makes holes")
		c.UserCreatable()
		c.Adopt(boxed)
		c.Default("label", "power tool")
		c.OnInit(func(d *Drill) { d.Serial = "S-" + d.Label })
		c.OnRealize((*Drill).start)
		c.OnUnrealize(func(d *Drill, ctx context.Context) error { return d.note(ctx, "unrealize drill") })
		c.OnFinalize(func(d *Drill) { _ = d.note(context.Background(), "finalize drill") })
		c.Property(kin.Computed("depth", func(d *Drill) (int, error) { return d.depth, nil }, (*Drill).setDepth))
		kin.Validate(c, "speed", func(v uint64) error {
			if v == 13 {
				return errors.New("unlucky")
			}
			return nil
		})
		kin.Implement(c, base.Greet, func(d *Drill, ctx context.Context, name string) (string, error) {
			s, err := kin.Super(ctx, base.Greet, d, name)
			return s + " from a drill", err
		})
		kin.Implement(c, base.Echo, func(_ *Drill, _ context.Context, r base.Record) (base.Record, error) { return r, nil })
		kin.Implement(c, base.Run, (*Drill).run)
		kin.Implement(c, area, func(_ *Drill, _ context.Context, s size) (int, error) { return s.Width * s.Height, nil })
		kin.Implement(c, base.Count, func(_ *Drill, ctx context.Context, j *base.Journal) (int, error) {
			return base.Read.Send(ctx, j, "abc")
		})
		kin.Implement(c, swap, func(_ *Drill, _ context.Context, j *base.Journal) (*base.Journal, error) { return j, nil })
		c.Remote(area, "multiplies")
		c.Variant("quiet-drill", func(c *kin.Def[Drill]) {
			c.Default("speed", uint64(2))
			kin.Override(c, base.Greet, func(d *Drill, ctx context.Context, name string, next kin.Func[Drill, string, string]) (string, error) {
				s, err := next(d, ctx, name)
				return "(" + s + ")", err
			})
		})
	})
	kin.Define("hammer-drill", func(c *kin.Def[Hammer]) {
		c.Final()
		c.Reserve("chisel")
		c.OnHandOver(func(h *Hammer, _ context.Context, old *Hammer) error { return h.Holes.Set(old.Holes.Get()) })
		kin.Implement(c, base.Run, func(h *Hammer, ctx context.Context, command base.Command) (string, error) {
			if command.Do != "peer" {
				return kin.Super(ctx, base.Run, h, command)
			} else if peer := h.Peer.Get(); peer != nil {
				return fmt.Sprint(peer.depth), nil
			}
			return "none", nil
		})
		c.OnRealize(func(h *Hammer, ctx context.Context) error {
			kin.Defer(h, func() error { return h.note(context.Background(), "clean up hammer") })
			if h.Bit == "glass" {
				return fmt.Errorf("glass: %w", base.ErrWorn)
			}
			return h.note(ctx, "realize hammer")
		})
		c.OnUnrealize(func(h *Hammer, ctx context.Context) error { return h.note(ctx, "unrealize hammer") })
		kin.Implement(c, base.Greet, func(h *Hammer, ctx context.Context, name string) (string, error) {
			s, err := kin.Super(ctx, base.Greet, h, name)
			return strings.ToUpper(s), err
		})
	})
}

func (d *Drill) note(ctx context.Context, line string) (err error) {
	if j := d.Journal.Get(); j != nil {
		_, err = base.Write.Send(ctx, j, line)
	}
	return err
}

func (d *Drill) setDepth(depth int) error {
	if depth < 0 {
		return base.ErrWorn
	}
	d.depth = depth
	return nil
}

func (d *Drill) start(ctx context.Context) error {
	background := context.Background()
	kin.Defer(d, func() error { return d.note(background, "clean up drill") })
	d.Speed.Observe(func(old, now uint64) { _ = d.note(background, fmt.Sprint("speed ", old, " to ", now)) }, kin.Until(d))
	d.Jammed.Connect(func(n int) { _ = d.note(background, fmt.Sprint("jammed ", n)) }, kin.Until(d))
	if j := d.Journal.Get(); j != nil {
		j.Bell.Connect(func(s string) { _ = d.note(background, "heard "+s) }, kin.Until(d))
	}
	return d.note(ctx, fmt.Sprintf("realize drill %s at %s, %v", kin.Name(d), kin.Path(d), kin.StateOf(d)))
}
