package web

import (
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/kin/kin"
	"github.com/kin/kin/web"
)

func TestEditors(t *testing.T) {
	h := newHost(t)
	p := h.inspect(t, "#object/rack/a")
	for name, c := range map[string]struct {
		text  string
		taken func() bool
	}{
		"label":    {"hello, world", func() bool { return h.a.Label.Get() == "hello, world" }},
		"buffer":   {"2M", func() bool { return h.a.Buffer.Get() == 2<<20 }},
		"timeout":  {"1.5s", func() bool { return h.a.Timeout.Get() == 1500*time.Millisecond }},
		"password": {"hunter2", func() bool { return h.a.Password.Get() == "hunter2" }},
	} {
		p.fill(field(name), c.text+kb.Enter)
		eventually(t, name, c.taken)
		p.gone(".edited")
	}
	p.see(row("buffer"), "2 MiB")
	p.seeValue(field("password"), "")

	p.click(field("enabled"))
	eventually(t, "the switch", h.a.Enabled.Get)
	p.press(kb.Tab, kb.Tab, "f", kb.Enter) // past Unset, to the next property
	eventually(t, "the choice", func() bool { return h.a.Mode.Get() == "fast" })

	p.fill(field("level"), "11"+kb.Enter)
	p.see(row("level")+" .error", "10")
	if got := h.a.Level.Get(); got != 3 {
		t.Errorf("a refused edit left level at %d", got)
	}
	// A change elsewhere leaves the edit alone, and Escape drops it.
	must(t, h.a.Level.Set(7))
	must(t, h.a.Label.Set("from the host"))
	p.seeValue(field("label"), "from the host")
	p.seeValue(field("level"), "11")
	p.press(kb.Escape)
	p.seeValue(field("level"), "7")
	p.click(row("level") + " .unset")
	p.seeValue(field("level"), "3")

	if n := p.count(field("model")); n != 0 {
		t.Error("a property that is not live has an editor")
	}
	p.visit("#changes")
	p.see(".journal .change", "from the host")
	p.see(".journal .change", "password")
	if strings.Contains(eval[string](p, "document.body.textContent"), "hunter2") {
		t.Error("the page shows a secret")
	}
}

func TestIntegersStayExact(t *testing.T) {
	h := newHost(t)
	must(t, h.a.Serial.Set(math.MaxUint64))
	must(t, h.a.Offsets.Set([]int64{math.MinInt64, 1<<53 + 1}))
	p := h.inspect(t, "#object/rack/a")
	p.seeValue(field("serial"), "18446744073709551615")
	p.see(row("serial"), "0xffffffffffffffff")
	p.seeValue(field("offsets"), "[-9223372036854775808,9007199254740993]")

	p.fill(field("serial"), "9007199254740993"+kb.Enter)
	eventually(t, "serial", func() bool { return h.a.Serial.Get() == 1<<53+1 })
	p.fill(field("offsets"), "[9223372036854775807]"+kb.Enter)
	eventually(t, "offsets", func() bool { return slices.Equal(h.a.Offsets.Get(), []int64{math.MaxInt64}) })
	p.fill(".call [data-name=dividend] input", "18446744073709551613"+kb.Enter)
	p.see(".call output", "18446744073709551613")
	p.visit("#changes")
	p.see(".journal .change", "[9223372036854775807]")
}

func TestMethodForm(t *testing.T) {
	p := newHost(t).inspect(t, "#object/rack/a")
	p.click(".call button")
	p.see(".call output .error", "dividend")
	p.fill(".call [data-name=dividend] input", "0x1_00")
	p.fill(".call [data-name=divisor] input", "0"+kb.Enter)
	p.see(".call output .error", "division by zero")
	p.fill(".call [data-name=divisor] input", "8"+kb.Enter)
	p.see(".call output .value", "32")

	p.visit("#class/gadget")
	p.click(method("census") + " button")
	p.see(method("census")+" output", "all of gadget")
}

func TestLinksLeadBothWays(t *testing.T) {
	h := newHost(t)
	p := h.inspect(t, "#object/rack/a")
	p.click(field("peer"))
	p.until(`document.querySelector('datalist option[value="/rack/b"]')`)
	p.fill(field("peer"), "/rack/b"+kb.Enter)
	p.click(row("peer") + " .beside a")
	p.see("h1", "b")
	p.see("#tree [aria-selected=true]", "b")
	p.see(".links", "Linked from/rack/a peer")
	p.click(`.links a[href="#object/rack/a"]`)
	p.see(".links", "Links topeer /rack/b")

	must(t, kin.Set(h.b, "peer", "/rack/a")) // a cycle
	p.visit("#graph/")
	p.until(`document.querySelectorAll('.graph g.link').length === 2`)
	p.click(`.graph .node[aria-label="/rack/b"]`)
	p.seeValue(field("peer"), "/rack/a")
}

const markup = `<img src=x onerror="document.title='run'"><b>bold</b>`

func TestReadOnlyShowsMarkupAsText(t *testing.T) {
	h := newHost(t)
	const name = `<b>"50% #1?`
	must(t, kin.Add(t.Context(), h.rack, name, kin.New[leaf]()))
	p := open(t, mount(t, h.server.Connect, web.Options{})+"#object/rack/a")
	p.do(chromedp.EmulateViewport(400, 800))
	p.see("#mode", "read-only")
	p.see(".note", "--web-write")
	must(t, h.a.Label.Set(markup))
	p.see(row("label"), markup)
	if n := p.count("main :is(form, input, img, b)"); n != 0 {
		t.Errorf("the page has %d controls or elements made of markup", n)
	}
	p.click(`#tree [title^="/rack/<"]`)
	p.see("h1", name)
	p.do(chromedp.Reload())
	p.see("h1", name)
	p.visit("#changes")
	p.see(".journal .change", markup)
	if n := p.count(":is(main, aside) :is(img, b)"); n != 0 {
		t.Errorf("the page has %d elements made of markup", n)
	}
}

func TestKeyboard(t *testing.T) {
	p := newHost(t).inspect(t, "")
	p.see(`#tree [title="/rack/b"]`, "gadget")
	p.press("t", kb.End, kb.Enter)
	p.see("h1", "b")
	p.press(kb.ArrowLeft)
	p.see("#cursor", "rack")
	p.press(kb.ArrowLeft)
	p.until(`!document.querySelector('#tree [title="/rack/b"]')`)
	p.press("/", "rack/A")
	p.see("#tally", "1 match")
	p.press(kb.Enter)
	p.see(".crumbs", "rack / a")
	p.press(kb.Escape)
	p.see("#tree [aria-selected=true][aria-level='2']", "a")
	p.press("6")
	p.see("h1", "Classes")

	const background = "getComputedStyle(document.documentElement).backgroundColor"
	before := eval[string](p, background)
	p.press("d")
	p.until(background+" !== %s", before)
}

func TestTreeAndCountsFollowTheHost(t *testing.T) {
	h := newHost(t)
	p := h.inspect(t, "#classes")
	p.see(`.classes [data-name=gadget] .strong`, "2")
	h.grow(t, "/rack", 5)
	p.see("#tree", "leaf4")
	p.see(`.classes [data-name=leaf] .grown`, "+5")
	p.see(`.classes [data-name=leaf] .plot`, "")
	p.click(`.classes [data-name=leaf]`)
	p.see("h2", "5 instances")
	p.click(`.links a[href="#object/rack/leaf4"]`)
	p.see("h1", "leaf4")

	must(t, kin.Remove(t.Context(), kin.ChildOf(h.rack, "leaf4")))
	p.see(".problem", "leaf4")
	p.until(`!document.querySelector('#tree [title="/rack/leaf4"]')`)
	p.visit("#modules")
	p.see(".note", "does not load modules")
}

func TestReconnects(t *testing.T) {
	h := newHost(t)
	l := &line{server: h.server}
	p := open(t, mount(t, l.connect, web.Options{})+"#object/rack/a")
	p.see(row("level"), "3")
	l.setDown(true)
	p.see("#trouble", "the host is down")
	must(t, h.a.Label.Set("set meanwhile"))
	h.grow(t, "/rack", 1)
	l.setDown(false)
	p.see(row("label"), "set meanwhile")
	p.see("#tree", "leaf0")
	p.until(`document.getElementById('trouble').hidden`)
	p.visit("#changes")
	p.see(".journal .change", "may have been missed")
}

func TestHundredThousandObjects(t *testing.T) {
	h := newHost(t)
	h.grow(t, "/many", 100_000)
	p := h.inspect(t, "#object/many/leaf76543")
	p.see("#tree [aria-selected=true]", "leaf76543")
	p.press("t", kb.End)
	p.see("#cursor", "leaf99999")
	p.press("/", "leaf1234")
	p.see("#tally", "11 matches")
	for fragment, text := range map[string]string{"#object/many": "99,940 more", "#graph/": "100,005 objects", "#class/leaf": "100,000 instances"} {
		p.visit(fragment)
		p.see("main", text)
		if n := p.count("*"); n > 2000 {
			t.Errorf("%s has %d elements", fragment, n)
		}
	}
}

func TestWhoHoldsWhatHasLeftTheTree(t *testing.T) {
	h := newHost(t)
	p := h.inspect(t, "#draining")
	p.see(".draining", "is finalized")
	h.a.Retain()
	release := sync.OnceFunc(h.a.Release)
	defer release()
	must(t, kin.Set(h.a, "next", "/rack/b"))
	must(t, kin.Remove(t.Context(), h.rack))
	p.see(".change:first-of-type", "/rack/a gadgetheld by 1 user")
	p.see(".change", "/rack/b gadgetwaits for /rack/a")
	release()
	p.see(".draining", "is finalized")
}
