// Package inline holds call sites whose machine code a test reads.
package inline

import (
	"context"
	"io"

	"github.com/kin/kin"
)

type (
	Base struct{ kin.Object }
	Leaf struct{ Base }
)

var step = kin.NewMethod[Base, int, int]("step")

func Send(ctx context.Context, b *Base) (int, error)  { return step.Send(ctx, b, 1) }
func Super(ctx context.Context, l *Leaf) (int, error) { return kin.Super(ctx, step, l, 1) }
func Class(o *kin.Object) (*Leaf, bool)               { return kin.As[*Leaf](o) }
func Interface(o *kin.Object) (io.Writer, bool)       { return kin.As[io.Writer](o) }
func Count(o *kin.Object)                             { o.Retain(); o.Release() }

func Small(v *kin.Var[int32]) int32              { return v.Get() }
func Word(v *kin.Var[int]) int                   { return v.Get() }
func Boxed(v *kin.Var[string]) string            { return v.Get() }
func Value(k *kin.Key[int], l *Leaf) (int, bool) { return k.Get(l) }
func Emit(s *kin.Signal[int])                    { s.Emit(1) }
