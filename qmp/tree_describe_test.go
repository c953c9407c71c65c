package qmp

import (
	"context"
	"strings"
	"testing"

	"github.com/kin/kin"
)

type (
	fan    struct{ kin.Object }
	bigFan struct{ fan }
)

var (
	spin   = kin.NewMethod[fan, kin.Void, kin.Void]("spin")
	blades = kin.NewMethod[kin.Class, int, int]("blades")
	recall = kin.NewMethod[kin.Class, kin.Void, kin.Void]("recall")
)

func init() {
	kin.Define("fan", func(c *kin.Def[fan]) {
		c.Optional(spin)
		kin.Implement(c.Meta(), blades, func(_ *kin.Class, _ context.Context, fans int) (int, error) { return 3 * fans, nil })
		kin.Implement(c.Meta(), recall, func(*kin.Class, context.Context, kin.Void) (kin.Void, error) { panic("reached") })
		c.Meta().Remote(blades, "")
	})
	kin.Define[bigFan]("big-fan", nil)
}

func TestCallClassMethod(t *testing.T) {
	h := newHost(t)
	h.expect("kin-call", `{'path':'big-fan','class':true,'method':'blades','input':2}`, "6")
	h.expect("kin-call", `{'path':'fan','class':true,'method':'recall'}`, "not marked remote")
	h.expect("kin-call", `{'path':'fan','class':true,'method':'blade'}`, "no class method", "did you mean")
	h.expect("kin-call", `{'path':'fin','class':true,'method':'blades'}`, "DeviceNotFound")
}

func TestDescriptionsTellWhatIsThere(t *testing.T) {
	h := newHost(t, "lamp,id=a")
	h.expect("kin-describe-class", `{'typename':'fan'}`, "'optional':true", "'name':'isa'", "'encoding':'#'")
	if got := h.do("kin-describe-class", `{'typename':'big-fan'}`); strings.Contains(got, "spin") {
		t.Errorf("a method that it lacks is listed: %s", got)
	}
	h.expect("kin-describe-class", `{'typename':'user-creatable'}`, "'implementers':[", "'lamp'")
	h.expect("kin-describe-object", `{'path':'a'}`, "V_Watts")

	if err := kin.Add(t.Context(), must(kin.Resolve(h.root, "a")), "next", kin.New[lamp]()); err != nil {
		t.Fatal(err)
	}
	for _, p := range must(DescribeObject.Call(t.Context(), h.client, PathArgs{"/objects/a"})).Properties {
		if p.Name == "next" && p.Live {
			t.Error("a link that holds an inline child is called live")
		}
	}
}

func TestSearchValues(t *testing.T) {
	h := newHost(t, "lamp,id=a,label=Front Porch,watts=60", "lamp,id=b,label=back porch,next=a")
	for text, want := range map[string]string{
		"porch":      "a b",
		"PORCH 60":   "a",
		"/b porch":   "b",
		"objects/a":  "a", // not b, which links to it
		"hush":       "",  // a secret, its alias and a secret member
		"porch hush": "",
	} {
		var names []string
		for _, e := range must(Search.Call(t.Context(), h.client, SearchArgs{Text: text, Values: true})).Entries {
			names = append(names, e.Name)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%q finds %q, want %q", text, got, want)
		}
	}
	h.expect("kin-search", `{'text':'front','values':true}`, "'matches':[{'property':'label','excerpt':'Front Porch'}]")
	h.expect("kin-search", `{'text':'front'}`, "'total':0")
}
