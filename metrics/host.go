package metrics

import (
	"maps"
	"runtime"
	runtimemetrics "runtime/metrics"
	"slices"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
	"github.com/kin/kin/logs"
)

// readHost adds the metrics that belong to no object.
func (c *collector) readHost(root *kin.Object) {
	c.objects = c.family("kin_objects", Gauge, "Objects in the tree by health, without containers.")
	c.unread = c.family("kin_unreadable_metrics", Gauge, "Samples that are missing, as a getter failed or was slow, or a name was taken.")
	c.single("kin_draining_objects", Gauge, "Objects that were removed and are not yet finalized.", float64(len(kin.Draining(root))))

	instances := map[string]int{}
	for _, class := range kin.Classes() {
		if !class.Abstract() && !class.IsInterface() {
			instances[class.Name()] = class.Instances()
		}
	}
	c.include(Instances(instances))
	if c.manager != nil {
		c.readApplies(c.manager.Status())
	}
	if log, ok := kin.Service[*logs.Log](root); ok {
		c.single("kin_log_dropped_lines_total", Counter, "Log lines that could not be written.", float64(log.Dropped()))
	}

	heap := []runtimemetrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	runtimemetrics.Read(heap)
	c.single("go_memstats_heap_alloc_bytes", Gauge, "Heap memory that objects occupy.", float64(heap[0].Value.Uint64()))
	c.single("go_goroutines", Gauge, "Goroutines that exist.", float64(runtime.NumGoroutine()))
}

func (c *collector) readApplies(s config.Status) {
	c.include(Applies(s.Outcomes()))
	c.single("kin_apply_seconds_total", Counter, "Time spent in applies.", s.TotalDuration.Seconds())
	c.single("kin_revision", Gauge, "Revision of the tree.", float64(s.Revision))
	if s.LastTime.IsZero() {
		return
	}
	tookEffect := 0.0
	if s.LastPlan != nil && s.LastPlan.Applied {
		tookEffect = 1
	}
	c.single("kin_last_apply_successful", Gauge, "Whether the last apply took effect.", tookEffect)
	c.single("kin_last_apply_duration_seconds", Gauge, "How long the last apply took.", s.LastDuration.Seconds())
	c.single("kin_last_apply_timestamp_seconds", Gauge, "When the last apply ended.", float64(s.LastTime.UnixMilli())/1000)
}

// addTotals adds what is known only once every object has been read.
func (c *collector) addTotals() {
	for condition, n := range c.conditions {
		c.add(c.objects, float64(n), Label{"health", kin.Condition(condition).String()})
	}
	c.add(c.unread, float64(c.problems))
}

func (c *collector) single(name string, kind Kind, help string, value float64) {
	c.add(c.family(name, kind, help), value)
}

func (c *collector) include(f Family) { c.Families[c.family(f.Name, f.Kind, f.Help)] = f }

// Instances returns the family kin_instances for counts by class.
func Instances(counts map[string]int) Family {
	return Family{Name: "kin_instances", Kind: Gauge, Help: "Live objects of exactly this class.", Samples: byLabel("class", counts)}
}

// Applies returns the family kin_applies_total for counts by outcome.
func Applies(counts map[string]uint64) Family {
	return Family{Name: "kin_applies_total", Kind: Counter, Help: "Applies of documents, by outcome.", Samples: byLabel("outcome", counts)}
}

func byLabel[N int | uint64](label string, counts map[string]N) (samples []Sample) {
	for _, key := range slices.Sorted(maps.Keys(counts)) {
		samples = append(samples, Sample{[]Label{{label, key}}, float64(counts[key])})
	}
	return samples
}
