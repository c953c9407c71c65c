package web

import (
	"errors"
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/kin/kin"
	"github.com/kin/kin/web"
)

func TestWhatIsBrokenAndSinceWhichChange(t *testing.T) {
	h := newPlant(t)
	p := h.inspect(web.Options{}, "")
	p.do(chromedp.EmulateViewport(400, 800))
	p.see(".unhealthy", "Nothing is failed or degraded")
	p.see(".overrides", "as the document gives it")

	must(t, h.apply("speed: 2", "speed: 3"))
	kin.Fail(h.pump("well"), errors.New(markup))
	kin.Degrade(h.pump("tower"), errors.New("it leaks"))
	must(t, h.pump("spare").Speed.Set(9))
	must(t, h.pump("well").Key.Set("hunter3"))
	p.see(".unhealthy .change:first-of-type", markup)
	p.see(`[data-path="/objects/well"]`, "last changed by revision 2")
	p.see(`[data-path="/objects/tower"]`, "last changed by revision 3")
	p.see(`[data-path="/objects/tower"]`, "needed by /objects/well")
	p.see(".overrides", "/objects/spare speed 9 instead of 0")
	p.see(".overrides", "/objects/well key")
	p.seeTexts("#unhealthy .health", "×1", "!1")
	p.seeTexts("#tree .health", "×below", "×failed", "!degraded")
	p.checkText()

	p.click(`.unhealthy a[href="#history/3"]`)
	p.see(".apply .change", "/objects/tower speed 2 → 3")
	p.visit("#changes")
	p.see(".journal .cause", markup)
	p.see(".journal .change", "/objects/spare speed 0 → 9")
	p.checkText()
	p.visit("#graph/")
	p.seeTexts(".node .type", "pump · failed", "pump · degraded", "pump")

	// A change of health moves no control.
	p.visit("#object/objects/tower")
	p.see(".condition", "it leaks")
	p.see(".node[data-condition=failed]", "well")
	const top = `String(document.querySelector('.properties').offsetTop)`
	before := eval[string](p, top)
	kin.Degrade(h.pump("tower"), nil)
	p.see(".condition .health", "ok")
	p.until(top+" === %s", before)
	p.seeTexts("#tree .health", "×below", "×failed")
	p.see(".note", "or restarted")
	p.gone(".restart:not([hidden])")
}

func TestRestartAsksFirstAndActsOnce(t *testing.T) {
	h := newPlant(t)
	l := &line{server: h.server}
	p := open(t, mount(t, l.connect, web.Options{Write: true})+"#object/objects/well")
	for i, width := range []int64{1280, 400} {
		p.do(chromedp.EmulateViewport(width, 800))
		starts := h.starts.Load()
		kin.Fail(h.pump("well"), errors.New("it ran dry"))
		p.see(".condition", "it ran dry")
		p.doubleClick(".restart", func() { p.see(".consent", "/objects/well will be stopped") })
		p.click(".restart")
		p.press(kb.Enter) // on Cancel
		p.gone(".consent")
		p.click(".restart")
		p.doubleClick(".consent .danger", func() { p.see(".consent", "It came back ok") })
		p.see(".condition", fmt.Sprint(i+1, " restart"))
		p.checkText()
		p.press(kb.Escape)
		p.gone(".consent")
		if n := h.starts.Load() - starts; n != 1 {
			t.Errorf("at %d px it was started %d times", width, n)
		}
	}

	gate, starts := make(chan struct{}), h.starts.Load()
	defer close(gate)
	h.gate.Store(&gate)
	p.click(".restart")
	p.click(".consent .danger")
	eventually(t, "the restart", func() bool { return h.starts.Load() > starts })
	p.see(".consent", "Waiting")
	l.setDown(false)
	p.see(".consent", "may have taken effect")
}
