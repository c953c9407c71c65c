// Package labels, once imported, gives the goroutines of kin.Go the pprof label
// "path". Package kin does not import it, and so stays free of the profiler's code.
package labels

import (
	"context"
	"runtime/pprof"

	"github.com/kin/kin/internal/track"
)

func init() {
	track.Label = func(ctx context.Context, path string) context.Context {
		ctx = pprof.WithLabels(ctx, pprof.Labels("path", path))
		pprof.SetGoroutineLabels(ctx)
		return ctx
	}
}
