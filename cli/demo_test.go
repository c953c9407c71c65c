package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/qmp"
	"github.com/kin/kin/visit"
)

// The classes that the scripts work on.

type demoStore struct {
	kin.Object
	Fail bool `kin:"fail" doc:"refuse to be realized"`
}

type demoCache struct {
	demoStore
	Size    kin.Var[visit.Size]    `kin:"size" default:"1M" range:"4K..1G" doc:"the most that it holds"`
	TTL     kin.Var[time.Duration] `kin:"ttl" default:"1m"`
	On      kin.Var[bool]          `kin:"on"`
	Bias    kin.Var[int64]         `kin:"bias"`
	Mode    kin.Var[string]        `kin:"mode" default:"lru" enum:"lru,fifo"`
	Note    kin.Var[string]        `kin:"note"`
	Tags    kin.Var[[]string]      `kin:"tags"`
	Token   kin.Var[string]        `kin:"token,secret"`
	Next    kin.Link[*demoStore]   `kin:"next" doc:"asked on a miss"`
	Evicted kin.Signal[string]     `kin:"evicted" doc:"a key has gone"`
}

type demoResize struct {
	Size visit.Size `kin:"size,required"`
	Why  string     `kin:"why"`
}

type demoFlaky struct{ kin.Object }

type demoStuck struct{ kin.Object }

type demoPort struct {
	kin.Device
	Baud int `kin:"baud" default:"9600"`
}

var (
	demoResizeMethod = kin.NewMethod[demoCache, demoResize, string]("resize")
	demoEvictMethod  = kin.NewMethod[demoCache, string, kin.Void]("evict")
	demoHangMethod   = kin.NewMethod[demoFlaky, kin.Void, kin.Void]("hang")
	demoLocalMethod  = kin.NewMethod[demoCache, kin.Void, int]("count")
)

func init() {
	kin.Define("demo-store", func(c *kin.Def[demoStore]) {
		c.UserCreatable()
		c.OnRealize(func(s *demoStore, _ context.Context) error {
			if s.Fail {
				return errors.New("out of order")
			}
			fmt.Println("up", kin.Path(s))
			return nil
		})
		c.OnUnrealize(func(s *demoStore, _ context.Context) error {
			fmt.Println("down", kin.Path(s))
			return nil
		})
	})
	kin.Define("demo-cache", func(c *kin.Def[demoCache]) {
		c.Doc("keeps what was used lately")
		kin.Implement(c, demoResizeMethod, func(c *demoCache, _ context.Context, in demoResize) (string, error) {
			return fmt.Sprintf("%v %s", in.Size, in.Why), c.Size.Set(in.Size)
		})
		kin.Implement(c, demoEvictMethod, func(c *demoCache, _ context.Context, key string) (kin.Void, error) {
			c.Evicted.Emit(key)
			return kin.Void{}, nil
		})
		kin.Implement(c, demoLocalMethod, func(*demoCache, context.Context, kin.Void) (int, error) { return 0, nil })
		c.Remote(demoResizeMethod, "change the size")
		c.Remote(demoEvictMethod, "")
	})
	kin.Define("demo-flaky", func(c *kin.Def[demoFlaky]) {
		odds := kin.NewMethod[kin.Class, int, string]("odds")
		kin.Implement(c.Meta(), odds, func(_ *kin.Class, _ context.Context, n int) (string, error) { return fmt.Sprint("1 in ", n), nil })
		c.Meta().Remote(odds, "")
		c.UserCreatable()
		c.Property(
			kin.Computed("broken", func(*demoFlaky) (int, error) { return 0, errors.New("sensor \x1b[31m is off") }, nil),
			kin.Computed("panics", func(*demoFlaky) (int, error) { panic("oops") }, nil),
			kin.Computed("fine", func(*demoFlaky) (int, error) { return 7, nil }, nil),
		)
		kin.Implement(c, demoHangMethod, func(_ *demoFlaky, ctx context.Context, _ kin.Void) (kin.Void, error) {
			<-ctx.Done()
			return kin.Void{}, ctx.Err()
		})
		c.Remote(demoHangMethod, "")
	})
	kin.Define("demo-stuck", func(c *kin.Def[demoStuck]) {
		c.UserCreatable()
		c.OnUnrealize(func(*demoStuck, context.Context) error {
			fmt.Println("stuck")
			select {}
		})
	})
	kin.Define("demo-port", func(c *kin.Def[demoPort]) {
		c.UserCreatable()
		c.OnInit(func(p *demoPort) {
			if err := kin.AddProperty(p, kin.Stored[kin.Var[bool]]("probe")); err != nil {
				panic(err)
			}
		})
	})

	scriptPrograms["demo"] = demoMain
}

// demoMain is a program that uses every option. With no arguments it starts a
// host, asks it a question and stops.
func demoMain() {
	prepare := Prepare(func(ctx context.Context, root *kin.Object, _ *qmp.Server) error {
		return kin.Add(ctx, root, "disk", kin.New[demoStore]())
	})
	Main(prepare, Default(func(ctx context.Context) error {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		return Run(ctx, []string{"run", "--qmp", "unix:own"}, prepare, Ready(func(ctx context.Context, _ *kin.Object, _ *qmp.Server) error {
			defer stop()
			return Run(ctx, []string{"get", "--connect", "unix:own", "/disk", "type"})
		}))
	}))
}
