package config_test

import (
	"strings"
	"testing"

	"github.com/kin/kin/config"
)

func TestAReplacementListsItsValues(t *testing.T) {
	w := newWorld(t, config.Options{})
	w.apply("a: {type: part, label: x, level: 2, size: 1K}")
	plan := w.push("a: {type: part, label: y, level: 3, size: 1K}")
	w.expect(len(plan.Steps), 1)
	w.contains(plan.Steps[0].Values, `label: "x" -> "y"`)
	w.contains(plan.Steps[0].Values, "level: 2 -> 3")
	w.expect(strings.Count(plan.Steps[0].Values, "\n"), 1)
}
