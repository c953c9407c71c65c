package web

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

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
		s.Applies = map[string]uint64{"applied": status.Applied, "refused": status.Refused, "failed": status.Failed, "conflict": status.Conflicts}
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
	text := appendFamily(nil, "kin_instances", "gauge", "Live objects of exactly this class.", "class", s.Instances)
	text = appendFamily(text, "kin_applies_total", "counter", "Applies of documents, by outcome.", "outcome", s.Applies)
	_, err := w.Write(text)
	return err
}

var labelEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func appendFamily[N int | uint64](text []byte, name, kind, help, label string, samples map[string]N) []byte {
	if len(samples) > 0 {
		text = fmt.Appendf(text, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind)
	}
	for _, key := range slices.Sorted(maps.Keys(samples)) {
		text = fmt.Appendf(text, "%s{%s=\"%s\"} %d\n", name, label, labelEscaper.Replace(key), samples[key])
	}
	return text
}

func (in *Inspector) serveSnapshot(w http.ResponseWriter, r *http.Request, prometheus bool) {
	if !allow(w, r, http.MethodGet, http.MethodHead) {
		return
	}
	ctx, cancel := withPatience(r.Context(), patience)
	defer cancel()
	s, err := in.Snapshot(ctx)
	if err != nil {
		fail(w, err)
		return
	}
	if prometheus {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		s.WritePrometheus(w)
		return
	}
	data, err := jsonvisit.Marshal(struct {
		Version int
		Snapshot
	}{snapshotVersion, s})
	if err != nil {
		fail(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Write(append(data, '\n'))
}
