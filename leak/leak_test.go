package leak_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/kin/kin"
	"github.com/kin/kin/leak"
)

func Example() {
	tracker := leak.Track(nil)
	defer tracker.Stop()

	c := kin.New[kin.Container]()
	kin.RetainTagged(c, "cache")
	c.Release()
	for _, r := range tracker.Live() {
		fmt.Println(r.Class, r.Refs, r.Tags)
	}
	kin.ReleaseTagged(c, "cache")
	fmt.Println(len(tracker.Live()))
	// Output:
	// container 1 map[cache:1]
	// 0
}

//go:noinline
func forgetOne() {
	kin.New[kin.Container]().Release()
	kin.RetainTagged(kin.New[kin.Container](), "forgetful")
}

func TestCollectedWithoutRelease(t *testing.T) {
	reports := make(chan leak.Record, 2)
	tracker := leak.Track(func(r leak.Record) { reports <- r })
	defer tracker.Stop()
	forgetOne()
	runtime.GC()
	if s := (<-reports).String(); !strings.Contains(s, `container, 1 held by "forgetful"`) || !strings.Contains(s, "leak_test.forgetOne") {
		t.Errorf("report: %s", s)
	}
	if len(reports) > 0 || len(tracker.Live()) > 0 {
		t.Errorf("%d more reports, and still live: %v", len(reports), tracker.Live())
	}
}

func TestProfile(t *testing.T) {
	tracker := leak.Track(nil)
	root := kin.NewRoot()
	defer root.Release()
	if err := kin.Add(t.Context(), root, "a", kin.New[kin.Container]()); err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	if err := leak.Profile().WriteTo(&text, 1); err != nil {
		t.Fatal(err)
	}
	if s := text.String(); !strings.Contains(s, "kin.objects profile: total 2") || !strings.Contains(s, "leak_test.TestProfile") {
		t.Errorf("profile: %s", s)
	}
	if live := tracker.Live(); len(live) != 2 || live[1].Path != "/a" {
		t.Errorf("live: %v", live)
	}
	if tracker.Stop(); leak.Profile().Count() != 0 {
		t.Error("Stop left records in the profile")
	}
}
