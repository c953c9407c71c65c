//go:build unix

package jobs

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"testing"

	"github.com/kin/kin"
	"github.com/kin/kin/bench/internal/must"
	"github.com/kin/kin/logs"
	"github.com/kin/kin/metrics"
)

var errTrouble = errors.New("trouble")

// BenchmarkRestart rebuilds one of n objects, which has a goroutine and a user.
func BenchmarkRestart(b *testing.B) {
	repeated(b, 10_000, func(b *testing.B, n int) job {
		h := hostOf(b, n, func(i int) string {
			switch i {
			case 0:
				return "type: runner"
			case 1:
				return "type: worker, next: /objects/o0"
			}
			return "type: worker"
		})
		return func(int) { must.Do(h.Restart(ctx, h.object(0))) }
	})
}

// BenchmarkMassFailure fails all n objects, and waits until all have been rebuilt.
// Its wall time includes the supervisor's first delay.
func BenchmarkMassFailure(b *testing.B) {
	once(b, 500, func(b *testing.B, n int) job {
		h := hostOf(b, n, all("type: runner"))
		return func(int) {
			for i := range n {
				kin.Fail(h.object(i), errTrouble)
			}
			for i := range n {
				await(b, "a restart", func() bool { return h.HealthOf(h.object(i)).Restarts > 0 })
			}
		}
	})
}

// BenchmarkHealth degrades one more of n objects, of which 100 are so already,
// lists the unhealthy ones, and clears it.
func BenchmarkHealth(b *testing.B) {
	repeated(b, 10_000, func(b *testing.B, n int) job {
		h := hostOf(b, n, all("type: worker"))
		for i := range 100 {
			kin.Degrade(h.object(i), errTrouble)
		}
		o := h.object(n - 1)
		return func(int) {
			kin.Degrade(o, errTrouble)
			expect(b, "unhealthy objects", len(h.Unhealthy(h.root)), 101)
			kin.Degrade(o, nil)
		}
	})
}

// BenchmarkMetrics is a scrape of n objects that have a counter each.
func BenchmarkMetrics(b *testing.B) {
	repeated(b, 5000, func(b *testing.B, n int) job {
		h := hostOf(b, n, all("type: worker"))
		return func(int) {
			report := must.Get(metrics.Read(ctx, h.root, true))
			expect(b, "problems", len(report.Problems), 0)
			must.Do(metrics.Write(io.Discard, report.Families...))
		}
	})
}

// BenchmarkLog is one call of a logger that is fetched each time, as classes do.
func BenchmarkLog(b *testing.B) {
	h := hostOf(b, 1, all("type: worker"))
	log := logs.New(io.Discard, logs.Options{})
	log.Attach(h.root)
	o, plain := h.object(0), slog.New(slog.NewTextHandler(io.Discard, nil)).With("path", "/objects/o0")
	for _, level := range []slog.Level{slog.LevelDebug, slog.LevelInfo} {
		b.Run(fmt.Sprint(level, "/kin"), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				kin.Logger(o).Log(ctx, level, "served", "status", 200)
			}
			must.Do(log.Flush(ctx))
		})
		b.Run(fmt.Sprint(level, "/slog"), func(b *testing.B) {
			for b.Loop() {
				plain.Log(ctx, level, "served", "status", 200)
			}
		})
	}
}
