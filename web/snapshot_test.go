package web

import (
	"context"
	"encoding/json"
	"maps"
	"strings"
	"testing"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
	"github.com/kin/kin/qmp"
)

func TestSnapshot(t *testing.T) {
	f := newFixture(t, Options{})
	before, err := f.Snapshot(t.Context())
	must(t, err)
	if _, abstract := before.Instances["device"]; abstract || len(before.Applies) != 0 {
		t.Errorf("without documents: %+v", before)
	}
	must(t, kin.Add(t.Context(), f.root, "second", kin.New[lamp]()))
	qmp.ConfigStatus.Handle(f.server, func(context.Context, qmp.Empty) (config.Status, error) {
		return config.Status{Applied: 1<<64 - 1, Refused: 1, Failed: 2, Conflicts: 3}, nil
	})
	var after struct {
		Version int
		Snapshot
	}
	must(t, json.Unmarshal(f.send(f.request("GET", "snapshot.json", "")).Body.Bytes(), &after))
	if after.Version != 1 || after.Time.IsZero() || after.Instances["lamp"] != before.Instances["lamp"]+1 ||
		!maps.Equal(after.Applies, map[string]uint64{"applied": 1<<64 - 1, "refused": 1, "failed": 2, "conflict": 3}) {
		t.Errorf("before %+v\nafter %+v", before, after)
	}
}

func TestPrometheusText(t *testing.T) {
	var got strings.Builder
	must(t, Snapshot{Instances: map[string]int{"b": 0, "a\"\\\né": 2}, Applies: map[string]uint64{"failed": 1}}.WritePrometheus(&got))
	const want = `# HELP kin_instances Live objects of exactly this class.
# TYPE kin_instances gauge
kin_instances{class="a\"\\\né"} 2
kin_instances{class="b"} 0
# HELP kin_applies_total Applies of documents, by outcome.
# TYPE kin_applies_total counter
kin_applies_total{outcome="failed"} 1
`
	if got.String() != want {
		t.Errorf("got\n%s", &got)
	}
}
