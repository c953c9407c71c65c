package web

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/kin/kin/config"
	"github.com/kin/kin/qmp"
)

func TestRollbackNeedsItsOwnOption(t *testing.T) {
	f := newFixture(t, Options{Write: true})
	for _, name := range []string{"plan-rollback", "rollback"} {
		if w := f.post(name, `{"revision": 2}`); w.Code != http.StatusForbidden {
			t.Errorf("%s: %d %s", name, w.Code, w.Body)
		}
	}
	if w := newFixture(t, Options{Rollback: true}).post("restart", `{"path": "/lamp"}`); w.Code != http.StatusForbidden {
		t.Errorf("restart: %d %s", w.Code, w.Body)
	}
}

func TestRollbackNeedsACurrentPlan(t *testing.T) {
	f := newFixture(t, Options{Rollback: true})
	m := config.New(f.root, config.Options{})
	qmp.ServeConfig(f.server, m)
	apply := func(level int) {
		doc, err := config.Parse("lamps.yaml", fmt.Appendf(nil, "kin: 1\nobjects: {desk: {type: lamp, level: %d}}", level))
		must(t, err)
		_, err = m.Apply(t.Context(), doc)
		must(t, err)
	}
	apply(1)
	apply(2)
	plan := ask[rollbackPlan](f, "plan-rollback", qmp.RevisionArgs{Revision: 2})
	if len(plan.Steps) != 1 || plan.Steps[0].New != "1" || plan.Revision != 3 || plan.Source != "lamps.yaml" {
		t.Fatalf("the plan is %+v", plan)
	}
	apply(3)
	made := plan.Made.Format(time.RFC3339Nano)
	for body, want := range map[string]string{
		`{"revision": 2, "made": "` + made + `"}`:                  "at: required",
		`{"revision": 2, "at": 0, "made": "` + made + `"}`:         "out of range",
		`{"revision": 2, "at": 3, "made": "` + made + `"}`:         "the tree is at revision 4",
		`{"revision": 1, "at": 4, "made": "` + made + `"}`:         "no document of revision 1",
		`{"revision": 2, "at": 4, "made": "2020-01-01T00:00:00Z"}`: "started again",
	} {
		if w := f.post("rollback", body); w.Code == http.StatusOK || !strings.Contains(w.Body.String(), want) {
			t.Errorf("%s: %d %s", body, w.Code, w.Body)
		}
	}
	if result := ask[qmp.ApplyResult](f, "rollback", rollbackArgs{2, 4, plan.Made}); !result.Applied || result.Revision != 5 {
		t.Errorf("the result is %+v", result)
	}
}
