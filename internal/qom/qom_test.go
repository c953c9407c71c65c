package qom

import (
	"slices"
	"strings"
	"testing"

	"github.com/kin/kin/qmp"
)

func TestClasses(t *testing.T) {
	x := ClassesOf([]qmp.TypeInfo{
		{Name: "object"}, {Name: "device", Parent: "object", Abstract: true}, {Name: "VGA", Parent: "device"}, {Name: "serial", Parent: "device"},
		{Name: "interface"}, {Name: "resettable", Parent: "interface"}, {Name: "loop", Parent: "loop"},
	})
	x.Count("serial")
	x.Count("unknown")
	c, err := x.Describe("device")
	if err != nil || !slices.Equal(c.Ancestry, []string{"device", "object"}) || !slices.Equal(c.Subclasses, []string{"serial", "VGA"}) {
		t.Errorf("device: %+v, %v", c, err)
	}
	if !x["resettable"].Interface || x["serial"].Interface || x["serial"].Instances != 1 || len(x) != 7 {
		t.Errorf("%+v", x)
	}
	if _, err := x.Describe("serail"); err == nil || !strings.Contains(err.Error(), "serial") {
		t.Errorf("a misspelt class: %v", err)
	}
}

func TestCompareNames(t *testing.T) {
	if want := []string{"a", "B", "irq", "irq[2]", "irq[10]"}; !slices.IsSortedFunc(want, CompareNames) {
		t.Errorf("%q is not in order", want)
	}
}
