package qmp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"

	"github.com/kin/kin"
	"github.com/kin/kin/logs"
	"github.com/kin/kin/metrics"
)

// The commands for logs and metrics.
var (
	// ReadLogs returns recent records of the tree's [logs.Log]. The path may be
	// partial, or that of an object which has gone and left records.
	ReadLogs = NewCommand[logs.Query, LogPage]("kin-logs")
	// ReadMetrics returns the metrics of an object or subtree. A value that JSON
	// cannot hold, such as NaN, is left out.
	ReadMetrics = NewCommand[MetricsArgs, metrics.Report]("kin-metrics")
	// MetricsText returns all the metrics, in Prometheus's text format.
	MetricsText = NewCommand[Empty, string]("kin-metrics-text")
)

// A LogPage is the result of [ReadLogs].
type LogPage struct {
	logs.Page
	Path string // canonical, to ask with next time
}

// MetricsArgs is the arguments of [ReadMetrics].
type MetricsArgs struct {
	Path      string `kin:",optional"` // the root if empty
	Recursive bool   `kin:",optional"`
}

func (s *Server) handleMonitoring(t tree) {
	ReadLogs.Handle(s, t.readLogs)
	ReadMetrics.Handle(s, t.readMetrics)
	MetricsText.Handle(s, t.metricsText)
}

func (s *Server) logger() *slog.Logger {
	if s.root == nil {
		return slog.Default()
	}
	return kin.Logger(s.root)
}

func (t tree) readLogs(_ context.Context, q logs.Query) (LogPage, error) {
	log, ok := kin.Service[*logs.Log](t.root)
	if !ok {
		return LogPage{}, errors.New("this host keeps no log records, as its program has a logger of its own")
	}
	o, err := t.acquire(cmp.Or(q.Path, "/"), GenericError)
	if err == nil {
		q.Path = kin.Path(o)
		o.Release()
	}
	page := log.Read(q)
	// Only a first request can be a typing mistake. A follower's object may come back.
	if err != nil && page.Records == nil && (q.After == 0 || !strings.HasPrefix(q.Path, "/")) {
		return LogPage{}, err
	}
	return LogPage{page, q.Path}, nil
}

func (t tree) readMetrics(ctx context.Context, a MetricsArgs) (metrics.Report, error) {
	o, err := t.acquire(cmp.Or(a.Path, "/"), GenericError)
	if err != nil {
		return metrics.Report{}, err
	}
	defer o.Release()
	report, err := metrics.Read(ctx, o, a.Recursive)
	for i, f := range report.Families {
		report.Families[i].Samples = slices.DeleteFunc(f.Samples, func(s metrics.Sample) bool { return math.IsNaN(s.Value) || math.IsInf(s.Value, 0) })
		if len(report.Families[i].Samples) < len(f.Samples) {
			report.Problems = append(report.Problems, fmt.Sprintf("%s has a value that is not finite", f.Name))
		}
	}
	return report, err
}

func (t tree) metricsText(ctx context.Context, _ Empty) (string, error) {
	report, err := metrics.Read(ctx, t.root, true)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	err = metrics.Write(&text, report.Families...)
	return text.String(), err
}
