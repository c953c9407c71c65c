package web

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/kin/kin/metrics"
	"github.com/kin/kin/qmp"
	"github.com/kin/kin/visit/jsonvisit"
)

// snapshotVersion is the version of the format of snapshot.json.
const snapshotVersion = 1

// A Snapshot is a program's counters at one moment. The caller owns its maps.
type Snapshot struct {
	Time time.Time

	// Instances counts, for each concrete class, the objects of exactly that
	// class in the process. Of QEMU it counts those in the tree.
	Instances map[string]int

	// Applies counts the applies of documents by their outcome: "applied",
	// "refused" for a document with problems, "failed" and rolled back, or in
	// "conflict" with a newer revision. It is empty if the program takes no documents.
	Applies map[string]uint64
}

// Snapshot reads the counters. It needs no HTTP server.
func (in *Inspector) Snapshot(ctx context.Context) (Snapshot, error) {
	t, err := in.target(ctx)
	if err != nil {
		return Snapshot{}, err
	}
	classes, err := t.Classes(ctx, qmp.Empty{})
	if err != nil {
		return Snapshot{}, err
	}
	s := Snapshot{Time: time.Now(), Instances: map[string]int{}}
	if status, err := qmp.ConfigStatus.Call(ctx, t.client, qmp.Empty{}); err == nil {
		s.Applies = status.Outcomes()
	} else if !errors.Is(err, qmp.CommandNotFound) {
		return Snapshot{}, err
	}
	for _, c := range classes {
		if !c.Abstract && !c.Interface {
			s.Instances[c.Name] = c.Instances
		}
	}
	return s, nil
}

// WritePrometheus writes s in Prometheus's text format, version 0.0.4, as the
// gauge kin_instances{class} and the counter kin_applies_total{outcome}.
func (s Snapshot) WritePrometheus(w io.Writer) error {
	return metrics.Write(w, metrics.Instances(s.Instances), metrics.Applies(s.Applies))
}

// metricsText returns what a host's own /metrics would, and for QEMU the counts.
func (in *Inspector) metricsText(ctx context.Context) ([]byte, error) {
	t, err := in.target(ctx)
	if err != nil {
		return nil, err
	}
	text, err := qmp.MetricsText.Call(ctx, t.client, qmp.Empty{})
	if !errors.Is(err, qmp.CommandNotFound) {
		return []byte(text), err
	}
	s, err := in.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	var counts bytes.Buffer
	err = s.WritePrometheus(&counts)
	return counts.Bytes(), err
}

func (in *Inspector) snapshotJSON(ctx context.Context) ([]byte, error) {
	s, err := in.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	data, err := jsonvisit.Marshal(struct {
		Version int
		Snapshot
	}{snapshotVersion, s})
	return append(data, '\n'), err
}

func (in *Inspector) serveSnapshot(w http.ResponseWriter, r *http.Request, prometheus bool) {
	if !allow(w, r, http.MethodGet, http.MethodHead) {
		return
	}
	ctx, cancel := withPatience(r.Context(), patience)
	defer cancel()
	read, contentType := in.snapshotJSON, "application/json"
	if prometheus {
		read, contentType = in.metricsText, metrics.ContentType
	}
	data, err := read(ctx)
	if err != nil {
		fail(w, err)
		return
	}
	w.Header().Set("Content-Type", contentType)
	w.Write(data)
}
