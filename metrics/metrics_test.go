package metrics_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"math"
	"regexp"
	"runtime/pprof"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
	"github.com/kin/kin/kintest"
	"github.com/kin/kin/metrics"
	"github.com/kin/kin/visit"
)

type pump struct {
	kin.Object
	Strokes kin.Counter         `kin:"strokes" doc:"strokes since it started"`
	Busy    kin.Gauge           `kin:"busy"`
	Moved   kin.Var[visit.Size] `kin:"moved,counter"`
	Pause   time.Duration       `kin:"pause,gauge" default:"250ms"`
	Heat    kin.Var[float64]    `kin:"heat,gauge" doc:"one \\ and\ntwo"`
	On      bool                `kin:"on,gauge" default:"true"`
	Token   kin.Var[int]        `kin:"token,secret" default:"424242"`
}

type bigPump struct{ pump }

type dud struct{ kin.Object }

type odd struct{ kin.Object }

func init() {
	kin.Define("pump", func(c *kin.Def[pump]) { c.UserCreatable() })
	kin.Define("dud", func(c *kin.Def[dud]) {
		c.UserCreatable()
		c.Property(kin.Stored[kin.Gauge]("level"))
		c.OnRealize(func(*dud, context.Context) error { return errors.New("dud") })
	})
	kin.Define("big-pump", func(*kin.Def[bigPump]) {})
	kin.Define("kin", func(c *kin.Def[odd]) {
		c.Property(
			kin.Computed("health,gauge", func(*odd) (int, error) { return 9, nil }, nil),
			kin.Computed("broken,gauge", func(*odd) (int, error) { return 0, errors.New("off") }, nil),
			kin.Computed("panics,gauge", func(*odd) (int, error) { panic("oops") }, nil),
			kin.Computed("fine,gauge", func(*odd) (int, error) { return -7, nil }, nil),
		)
	})
}

// A sensor's getter waits while it is jammed.
type sensor struct {
	kin.Object
	Reads kin.Counter `kin:"reads"`
	jam   chan struct{}
}

func init() {
	kin.Define("sensor", func(c *kin.Def[sensor]) {
		c.Property(kin.Computed("level,gauge", func(s *sensor) (int, error) {
			s.Reads.Add(1)
			if s.jam != nil {
				<-s.jam
			}
			return 5, nil
		}, nil))
	})
}

func TestGettersThatHangAreLeftOut(t *testing.T) {
	for _, jammed := range []int{1, 5, 1000} {
		synctest.Test(t, func(t *testing.T) {
			tree, jam := kintest.NewTree(t), make(chan struct{})
			for i := range jammed {
				kintest.Add[sensor](tree, "jammed"+strconv.Itoa(i), nil).jam = jam
			}
			kintest.Add[pump](tree, "p", nil)
			root := kin.Root(kintest.Add[sensor](tree, "sound", nil))
			want := []string{`pump_on{path="/p",class="pump"} 1`, `sensor_reads_total{path="/jammed0",class="sensor"} 1`}
			if jammed < 1000 {
				want = append(want, `sensor_level{path="/sound",class="sensor"} 5`, "kin_unreadable_metrics "+strconv.Itoa(jammed))
			}
			start := time.Now()
			_, report := scrape(t, root, true)
			if took := time.Since(start); took > time.Second || !strings.Contains(report.Problems[0], "/jammed0: ") {
				t.Errorf("with %d jammed it took %v, and has the problems %q", jammed, took, report.Problems)
			}
			start = time.Now()
			scrape(t, root, true, want...)
			if time.Since(start) > 0 {
				t.Errorf("with %d jammed the second scrape waited again", jammed)
			}
			close(jam)
			synctest.Wait()
			scrape(t, root, true, `sensor_level{path="/jammed0",class="sensor"} 5`, "kin_unreadable_metrics 0")
		})
	}
}

func scrape(t *testing.T, o kin.Instance, recursive bool, want ...string) (string, metrics.Report) {
	t.Helper()
	report, err := metrics.Read(t.Context(), o, recursive)
	if err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	metrics.Write(&text, report.Families...)
	for _, line := range want {
		if !strings.Contains("\n"+text.String(), "\n"+line+"\n") {
			t.Errorf("no line %s in\n%s", line, &text)
		}
	}
	return text.String(), report
}

func TestProperties(t *testing.T) {
	tree := kintest.NewTree(t)
	p := kintest.Add[pump](tree, `a"\b`, nil)
	big := kintest.Add[bigPump](tree, "big", nil)
	p.Strokes.Add(12_345_678)
	p.Busy.Set(-2)
	p.Moved.Set(1024)
	p.Heat.Set(math.Inf(1))
	kin.Degrade(big, errors.New("a cause"))
	const labels = `{path="/a\"\\b",class="pump"} `
	text, _ := scrape(t, tree.Root, true,
		"# HELP pump_strokes_total strokes since it started", `# HELP pump_heat one \\ and\ntwo`, "# TYPE pump_strokes_total counter", "# TYPE pump_busy gauge",
		"pump_strokes_total"+labels+"12345678", `pump_strokes_total{path="/big",class="big-pump"} 0`,
		"pump_busy"+labels+"-2", "pump_moved_bytes_total"+labels+"1024", "pump_pause_seconds"+labels+"0.25",
		"pump_heat"+labels+"+Inf", "pump_on"+labels+"1",
		"kin_health"+labels+"0", "kin_restarts_total"+labels+"0", `kin_health{path="/big",class="big-pump"} 1`,
		`kin_objects{health="ok"} 1`, `kin_objects{health="degraded"} 1`, `kin_objects{health="failed"} 0`,
		`kin_instances{class="big-pump"} 1`, "kin_unreadable_metrics 0")
	if strings.Contains(text, "424242") || strings.Contains(text, "a cause") {
		t.Errorf("too much in\n%s", text)
	}
	if text, _ := scrape(t, big, false, `pump_on{path="/big",class="big-pump"} 1`); strings.Contains(text, labels) || strings.Contains(text, "kin_objects") {
		t.Errorf("too much in\n%s", text)
	}
}

func TestOneBadPropertySpoilsNoOther(t *testing.T) {
	tree := kintest.NewTree(t)
	kintest.Add[odd](tree, "odd", nil)
	_, report := scrape(t, tree.Root, true, `kin_fine{path="/odd",class="kin"} -7`, `kin_health{path="/odd",class="kin"} 0`, "kin_unreadable_metrics 3")
	const want = `/odd: property "health": another metric has the name kin_health; /odd: property "broken": off; /odd: the getter of panics panicked`
	if got := strings.Join(report.Problems, "; "); got != want {
		t.Errorf("the problems are %s", got)
	}
}

func TestApplies(t *testing.T) {
	tree := kintest.NewTree(t)
	m := config.New(tree.Root, config.Options{})
	doc, err := config.Parse("a.yaml", []byte("{kin: 1, objects: {a: {type: pump}}}"))
	if err == nil {
		_, err = m.Apply(t.Context(), doc)
	}
	if err != nil {
		t.Fatal(err)
	}
	took := strconv.FormatFloat(m.Status().LastDuration.Seconds(), 'g', -1, 64)
	scrape(t, tree.Root, true, `kin_applies_total{outcome="applied"} 1`, "kin_revision 2", "kin_last_apply_successful 1", "kin_last_apply_duration_seconds "+took)
	m.Refuse(errors.New("unreadable"))
	scrape(t, tree.Root, true, `kin_applies_total{outcome="refused"} 1`, "kin_last_apply_successful 0", "kin_apply_seconds_total "+took)
}

func TestRestartsOfAnObjectThatNeverStarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root := kin.NewRoot()
		defer kin.Close(context.Background(), root)
		kin.Provide(root, slog.New(slog.DiscardHandler))
		doc, err := config.Parse("a.yaml", []byte("{kin: 1, objects: {a: {type: dud, $optional: true}}}"))
		if err == nil {
			_, err = config.New(root, config.Options{}).Apply(t.Context(), doc)
		}
		if err != nil {
			t.Fatal(err)
		}
		time.Sleep(10 * time.Second)
		synctest.Wait()
		text, _ := scrape(t, root, true, `kin_health{path="/objects/a",class="dud"} 2`, `kin_objects{health="failed"} 1`, `kin_applies_total{outcome="applied"} 1`)
		if !regexp.MustCompile(`kin_restarts_total.*dud"} [2-9]`).MatchString(text) || strings.Contains(text, "dud_level") {
			t.Errorf("got\n%s", text)
		}
	})
}

func TestClosedTreeCanBeRead(t *testing.T) {
	root := kin.NewRoot()
	if err := kin.Close(t.Context(), root); err != nil {
		t.Fatal(err)
	}
	scrape(t, root, true, `kin_objects{health="ok"} 0`)
}

func TestGoroutinesCarryTheirPath(t *testing.T) {
	p, profile := kintest.Add[pump](kintest.NewTree(t), "labelled", nil), make(chan string)
	kin.Go(p, func(context.Context) error {
		var text strings.Builder
		pprof.Lookup("goroutine").WriteTo(&text, 1)
		profile <- text.String()
		return nil
	})
	if text := <-profile; !strings.Contains(text, `{"path":"/labelled"}`) {
		t.Errorf("no label in\n%s", text)
	}
}

func BenchmarkScrape(b *testing.B) {
	for _, objects := range []int{10_000, 100_000} {
		b.Run(strconv.Itoa(objects), func(b *testing.B) {
			root := kin.NewRoot()
			defer kin.Close(context.Background(), root)
			var change kin.Change
			for i := range objects {
				change.Add(root, "p"+strconv.Itoa(i), kin.New[pump]())
			}
			if err := change.Commit(b.Context()); err != nil {
				b.Fatal(err)
			}
			b.ReportAllocs()
			for b.Loop() {
				report, _ := metrics.Read(b.Context(), root, true)
				metrics.Write(io.Discard, report.Families...)
			}
		})
	}
}
