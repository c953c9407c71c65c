package web

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// threeListeners is a gateway in which only the last listener's routes are limited.
func threeListeners(routes ...int) string {
	var b strings.Builder
	b.WriteString("kin: 1\nobjects:\n  limit: {type: rate-limiter, rate: 100}\n")
	for i, name := range []string{"admin", "internal", "public"} {
		fmt.Fprintf(&b, "  %s: {type: http-listener, addr: \"\", handler: /objects/%[1]s-router}\n  %[1]s-router:\n    type: router\n    routes:\n", name)
		for j := range routes[i] {
			filters := map[string]string{"public": "/objects/limit"}[name]
			fmt.Fprintf(&b, "      - {id: customer-accounts-in-region-%d, prefix: /%[1]d/, filters: [%s], handler: {type: respond}}\n", j, filters)
		}
	}
	return b.String()
}

func TestTheGraphIsTrue(t *testing.T) {
	g := startGatewayOn(t, threeListeners(4, 5, 4))
	p := open(t, g.inspector+"#graph/")
	p.seeTexts(".graph .name", "limit", "public", "public-router", "4 objects", "4 objects", "2 objects", "2 objects", "9 objects", "9 objects")
	p.seeTexts(".graph .edge text", "handler", "×4", "filters ×4", "handler ×4", "handler ×2", "×9", "handler ×9")

	p.click(`.folded[aria-label^="open 4 objects"]`)
	for i := range 4 {
		p.see(".graph .name", fmt.Sprintf("routes[customer-accounts-in-region-%d]", i))
	}
	p.until(`[...document.querySelectorAll('.node')].every(n => n.querySelector('.name').getBBox().width + 12 < n.querySelector('rect').getBBox().width)`)
	p.do(chromedp.Reload())
	p.click(".refold")
	p.see(".graph .name", "4 objects")

	p.click(`.node[aria-label="/objects/public"]`)
	p.click(`a[href="#follow/objects/public"]`)
	p.see(".graph .name", "limit")
	p.visit("#follow/objects/admin")
	p.see(".graph h2", "10 objects") // and so not the limiter

	must(t, g.apply(t, g.document, strings.ReplaceAll(threeListeners(400, 500, 300), `addr: ""`, `addr: "127.0.0.1:0"`)))
	p.visit("#graph/")
	p.seeTexts(".graph .edge text", "handler", "×300", "filters ×300", "handler ×300", "handler ×2", "×900", "handler ×900")
	p.visit("#history")
	p.see(".totals", "2,374 add")

	// Every result shows the end of its parent's name, which is where they differ.
	p.press("/", "public respond region-12")
	p.seeTexts("#tally", "11 matches")
	p.until(`[...document.querySelectorAll('#tree .where')].every(w => {
		const last = w.lastElementChild;
		return last.scrollWidth <= last.clientWidth + 1 && last.getBoundingClientRect().right <= w.getBoundingClientRect().right + 1;
	})`)
	p.press(kb.Escape)
}
