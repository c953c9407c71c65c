package web

import (
	"maps"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/kin/kin/web"
)

func TestMapStructAndMenuEditors(t *testing.T) {
	h := newHost(t)
	must(t, h.a.Weights.Set(map[string]int{"10": 1, "9": 2})) // keys that JavaScript reorders
	must(t, h.a.Login.Set(login{"ann", "hunter2"}))
	p := h.inspect(t, "#object/rack/a")
	p.fill(field("weights"), `{"a": 1`+kb.Enter)
	p.see(row("weights")+" .error", "invalid JSON")
	p.press("}", kb.Enter)
	eventually(t, "the map", func() bool { return maps.Equal(h.a.Weights.Get(), map[string]int{"a": 1}) })

	p.seeValue(field("login"), `{"user":"ann"}`)
	p.see(row("login"), "secret members are hidden")
	p.fill(field("login"), `{"user": "bob", "password": "sesame"}`+kb.Enter)
	eventually(t, "the struct", func() bool { return h.a.Login.Get() == login{"bob", "sesame"} })
	p.seeValue(field("login"), `{"user":"bob"}`)

	// Moving through a menu puts nothing into effect.
	p.until(`(document.querySelector(%s).focus(), true)`, field("mode"))
	p.press(kb.ArrowDown)
	p.see(row("mode")+" .save", "Save")
	if got := h.a.Mode.Get(); got != "slow" {
		t.Errorf("the mode is %s before it is saved", got)
	}
	p.click(row("mode") + " .save")
	eventually(t, "the choice", func() bool { return h.a.Mode.Get() == "fast" })
}

func TestADoubleClickActsOnce(t *testing.T) {
	for _, width := range []int64{1280, 400} {
		h := newHost(t)
		p := h.inspect(t, "#object/rack/a")
		p.do(chromedp.EmulateViewport(width, 800))
		p.until(`document.querySelector('.unset')?.checkVisibility({opacityProperty: true})`)
		p.fill(field("level"), "8")
		p.doubleClick(row("level")+" .save", func() { p.gone(".edited") })
		p.doubleClick(field("enabled"), func() { p.gone(".edited") })
		p.doubleClick(method("poke")+" button", func() { p.see(method("poke")+" output .value", "1") })

		p.fill(field("label"), "last"+kb.Enter) // by when the rest has arrived
		eventually(t, "the label", func() bool { return h.a.Label.Get() == "last" })
		if h.a.Level.Get() != 8 || !h.a.Enabled.Get() || h.a.pokes.Load() != 1 {
			t.Errorf("at %d px: level %d, enabled %v, %d calls", width, h.a.Level.Get(), h.a.Enabled.Get(), h.a.pokes.Load())
		}
	}
}

func TestKeysDoNotLandInValues(t *testing.T) {
	h := newHost(t)
	must(t, h.a.Label.Set("100"))
	p := h.inspect(t, "#object/rack/a")
	p.seeValue(field("label"), "100")
	p.press("e")
	must(t, h.a.Label.Set("200")) // which must not undo the selection
	p.seeValue(field("label"), "200")
	p.press("5", kb.Enter)
	p.gone(".edited")
	p.press("x", kb.Escape, "/rack/b", kb.Enter)
	p.see("h1", "b")
	if got := h.a.Label.Get(); got != "5" {
		t.Errorf("the label is %q", got)
	}
}

func TestAnEditOverwritesOnlyWhenToldTwice(t *testing.T) {
	h := newHost(t)
	p := h.inspect(t, "#object/rack/a")
	for name, value := range map[string]interface {
		Get() string
		Set(string) error
	}{"label": &h.a.Label, "password": &h.a.Password} {
		p.fill(field(name), "mine")
		must(t, value.Set("theirs"))
		p.see(row(name)+" .meanwhile", "Changed since")
		p.press(kb.Enter)
		p.see(row(name)+" .save", "Overwrite")
		if got := value.Get(); got != "theirs" {
			t.Errorf("%s was overwritten with %q", name, got)
		}
		p.press(kb.Enter)
		eventually(t, name, func() bool { return value.Get() == "mine" })
		p.gone(".edited")
	}
}

func TestAnEditSurvivesLeavingItsView(t *testing.T) {
	h := newHost(t)
	p := h.inspect(t, "#object/rack/a")
	const objects = `!dispatchEvent(new Event('beforeunload', {cancelable: true}))`
	p.fill(field("label"), "half done")
	p.click(`#tree [title="/rack/b"]`)
	p.see("#notices", "label in /rack/a is not saved")
	p.seeValue(field("label"), "")
	p.until(objects)
	p.click("#notices a")
	p.seeValue(field("label"), "half done")
	p.click(row("label") + " .save")
	eventually(t, "the label", func() bool { return h.a.Label.Get() == "half done" })
	p.until("!" + objects)
}

func TestASaveWithoutAnAnswerIsNotCalledFailed(t *testing.T) {
	h := newHost(t)
	l := &line{server: h.server}
	p := open(t, mount(t, l.connect, web.Options{Write: true})+"#object/rack/a")
	const height = `String(document.querySelector('.properties').offsetHeight)`
	p.fill(field("latch"), "7")
	before := eval[string](p, height)
	p.press(kb.Enter)
	eventually(t, "the setter", h.a.hanging.Load)
	p.see(row("latch")+" .waiting", "Waiting")
	p.until(height+" === %s", before) // nothing has moved under the pointer
	must(t, h.a.Label.Set("still followed"))
	p.seeValue(field("label"), "still followed")

	l.setDown(false)
	p.see(row("latch")+" .status", "may have taken effect")
	close(h.a.stalled)
	p.see(row("latch")+" .status", "has changed to what is shown")
	p.seeValue(field("latch"), "7")
	p.gone(".edited, .error:not(:empty)")
}

func TestAMethodThatHangs(t *testing.T) {
	h := newHost(t)
	p := h.inspect(t, "#object/rack/a")
	p.click(method("hang") + " button")
	eventually(t, "the call", h.a.hanging.Load)
	p.click(method("poke") + " button")
	p.see(method("poke")+" output .value", "1")
	p.click(method("hang") + " .cancel")
	p.see(method("hang")+" output", "Cancelled")
	eventually(t, "the method to be cancelled", func() bool { return !h.a.hanging.Load() })
}
