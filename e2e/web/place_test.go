package web

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/kin/kin"
	"github.com/kin/kin/web"
)

func TestTheReaderStaysInPlace(t *testing.T) {
	h := newHost(t)
	early := h.container(t, "/early")
	h.grow(t, "/early", 1)
	h.grow(t, "/many", 300)
	p := h.inspect(t, "#object/many/leaf200")
	p.see("#tree [aria-selected=true]", "leaf200")
	p.press("t", kb.ArrowDown, kb.ArrowDown)
	p.see("#cursor", "leaf202")
	const cursorTop = `String(document.getElementById('cursor')?.getBoundingClientRect().top)`
	p.scroll("#tree", 5400)
	top := eval[string](p, cursorTop)

	must(t, kin.Add(t.Context(), early, "more", kin.New[leaf]())) // a row above
	p.see("#tally", "307 rows")
	p.see("#cursor", "leaf202")
	p.until(cursorTop+" === %s", top)
	p.seeScrolled("#tree", 5428)
	p.scroll("#tree", 5428)
	p.do(chromedp.Reload())
	p.see("#cursor", "leaf202")
	p.until(cursorTop+" === %s", top)

	p.visit("#class/leaf")
	p.click(`[aria-label="last page of instances"]`)
	p.see(".links", "/many/leaf299")
	p.click(`[aria-label="previous page of instances"]`)
	p.see(".pager", "251–300 of 302")
	p.scroll("main", 400)
	p.visit("#classes")
	p.fill(".toolbar input", "gadg")
	p.fill("#search", "leaf29")
	p.until(`(history.back(), true)`)
	p.see(".pager", "251–300 of 302")
	p.seeScrolled("main", 400)

	p.do(chromedp.Reload())
	p.seeScrolled("main", 400)
	p.see("#tally", "11 matches")
	p.visit("#classes")
	p.seeValue(".toolbar input", "gadg")
}

func TestARestartShows(t *testing.T) {
	h := newHost(t)
	var current atomic.Pointer[web.Inspector]
	restart := func() {
		inspector := web.New(h.server.Connect, web.Options{Token: "the same each time"})
		t.Cleanup(func() { inspector.Close() })
		current.Store(inspector)
	}
	restart()
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { current.Load().ServeHTTP(w, r) }))
	t.Cleanup(s.Close)
	p := open(t, current.Load().URL(s.URL)+"#class/gadget")
	p.see("h2", "2 instances")
	p.visit("#changes")
	must(t, h.a.Label.Set("earlier"))
	p.see(".journal .change", "earlier")

	current.Load().Close()
	p.see("#trouble", "out of date")
	restart()
	p.see(".journal .change", "started again")
	p.see(".journal .change", "earlier")
	p.visit("#class/gadget")
	p.until(`document.querySelector('.plot .line')?.getAttribute('d').match(/M/g).length > 1`)
}
