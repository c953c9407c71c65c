package kintest_test

import (
	"bytes"
	"context"
	"io"
	"testing"

	"github.com/kin/kin"
	"github.com/kin/kin/kintest"
)

type Banner struct {
	kin.Object
	Text string              `kin:"text,required"`
	Out  kin.Link[io.Writer] `kin:"out,required"`
}

func init() {
	kin.Define("banner", func(c *kin.Def[Banner]) {
		c.OnRealize(func(b *Banner, _ context.Context) error {
			_, err := io.WriteString(b.Out.Get(), b.Text)
			return err
		})
	})
}

func TestBanner(t *testing.T) {
	t.Parallel()
	tree := kintest.NewTree(t)
	var out bytes.Buffer
	kintest.Add[Banner](tree, "banner", kintest.Props{"text": "hello", "out": kintest.Fake(tree, &out)})
	if out.String() != "hello" {
		t.Errorf("wrote %q", &out)
	}
}

func TestBannerFaults(t *testing.T) {
	kintest.FailEachStep(t, func(t *testing.T, tree *kintest.Tree) func() error {
		out := kintest.Fake(tree, io.Discard)
		return func() error {
			_, err := kintest.TryAdd[Banner](tree, "banner", kintest.Props{"text": "hello", "out": out})
			return err
		}
	})
}
