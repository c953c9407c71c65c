package web

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/kin/kin"
	"github.com/kin/kin/web"
)

func TestLogs(t *testing.T) {
	h := newPlant(t)
	log := kin.Logger(h.pump("spare"))
	for i := range 150 {
		log.Info(fmt.Sprint("stroke ", i))
	}
	kin.Logger(h.pump("well")).Error("of another object")
	p := h.inspect(web.Options{}, "#object/objects/spare")
	p.do(chromedp.EmulateViewport(400, 800))
	const first = ".records .change:first-child"
	p.see(first, "stroke 149")
	log.Warn(markup, "why", markup+"\n\u202e")
	p.see(first, markup+" why=")
	p.see(first, `\u202e`)
	p.checkText()

	p.click(".older")
	p.see(".records", "stroke 0")
	p.see(".logs", "paused")
	log.Error("the last")
	must(t, h.pump("spare").Speed.Set(77))
	p.see(row("speed"), "77")
	if n := p.count(".records .change"); n != 151 {
		t.Errorf("%d records under a reader who has scrolled", n)
	}
	p.scroll(".records", 0)
	p.see(first, "the last")

	p.until(`(document.querySelector('.logs select').focus(), true)`)
	p.press("e")
	p.seeTexts(".records .message", "the last")
	must(t, h.apply("  spare: {type: pump}\n", ""))
	p.do(chromedp.Reload())
	p.see(".problem", "spare")
	p.seeTexts(".records .message", "the last")

	p.visit("#logs/objects")
	p.see(".records", "/objects/well of another object")
}

func TestMetricsArePlotted(t *testing.T) {
	h := newPlant(t)
	well := h.pump("well")
	well.Pressure.Set(-5)
	well.Strokes.Add(1_000_000)
	p := h.inspect(web.Options{}, "#object/objects/well")
	const strokes, pressure = ".metric[data-name=strokes]", ".metric[data-name=pressure]"
	p.see(pressure+" .value", "-5")
	p.see(strokes, "peak 0/s · 1,000,000 in all")
	well.Pressure.Set(40)
	well.Strokes.Add(1000)
	p.see(pressure, "peak 40")
	p.see(strokes, "1,001,000 in all")
	p.see(strokes+" .plot:not(.flat)", "")

	// A counter that begins again leaves a gap, and no negative rate.
	must(t, h.manager.Restart(t.Context(), well))
	p.see(strokes, "· 0 in all")
	p.seeTexts(strokes+" .value", "0/s")
	p.until(`document.querySelector(%s).getAttribute('d').match(/M/g).length > 1`, strokes+" .line")
}
