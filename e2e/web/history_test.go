package web

import (
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/kin/kin/config"
	"github.com/kin/kin/web"
)

func TestHistoryWithoutRollback(t *testing.T) {
	h := newPlant(t)
	must(t, h.apply("speed: 1", "speed: 5, model: mk2", "hunter2", "hunter3"))
	p := h.inspect(web.Options{Write: true}, "#history")
	for _, text := range []string{"replace/objects/well", "speed: 1 -> 5", `model: "" -> "mk2"`, "key: (secret) -> (secret)"} {
		p.see(".apply .change", text)
	}
	p.see(".note", "--web-rollback")
	p.click(`[data-revision="3"] summary`)
	p.click(`[data-revision="2"] summary`)

	// What the reader has opened outlasts an apply and a reload.
	if h.apply("type: pump}", "type: <b>}") == nil {
		t.Fatal("a bad document was applied")
	}
	for range 2 {
		p.see(".apply:first-of-type .error", "<b>")
		p.until(`document.querySelector('[data-revision="2"] [open]') && !document.querySelector('[data-revision="3"] [open]')`)
		p.see(".apply .change", "add/objects/spare")
		p.gone(".back")
		p.checkText()
		p.do(chromedp.Reload())
	}
	p.visit("#rollback/2")
	p.see("h1", "Roll back")
	p.see(".note", "--web-rollback")

	doc, err := config.Parse("pumps.yaml", []byte(pumps))
	must(t, err)
	_, err = h.manager.ApplyWith(t.Context(), doc, config.ApplyOptions{ConfirmWithin: time.Hour})
	must(t, err)
	p.see("#notices", "Revision 4 is on trial")
}

func TestRollbackFollowsItsPlan(t *testing.T) {
	h := newPlant(t)
	must(t, h.apply("speed: 1", "speed: 5", "hunter2", "hunter3"))
	p := h.inspect(web.Options{Rollback: true}, "#history/2")
	p.do(chromedp.EmulateViewport(400, 800))
	p.see("#mode", "can roll back")
	p.doubleClick(".back", func() { p.see(".plan .change", "/objects/well speed 5 → 1") })
	p.checkText()

	must(t, h.apply("speed: 1", "speed: 6"))
	p.see(".consent", "moved on to revision 4")
	p.gone(".danger")
	p.click(".again")
	p.see(".plan .change", "speed 6 → 1")

	// A set by hand makes no revision, so it is the host that refuses.
	must(t, h.pump("well").Speed.Set(7))
	p.click(".danger")
	p.see(".consent .error", "set by hand since its plan")
	p.click(".again")
	p.see(".plan .change", "speed 7 → 1")
	if got := h.pump("well").Speed.Get(); got != 7 {
		t.Fatalf("the speed is %d before the rollback", got)
	}

	p.doubleClick(".danger", func() { p.see(".consent", "now at revision 5") })
	p.click(`.consent a[href="#history"]`)
	p.see(`[data-revision="5"]`, "rollback to revision 2")
	if speed, status := h.pump("well").Speed.Get(), h.manager.Status(); speed != 1 || status.Applied != 4 {
		t.Errorf("the speed is %d after %d applies", speed, status.Applied)
	}
	p.checkText()
}
