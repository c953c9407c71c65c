// Package web tests the inspector in Chromium.
package web

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

const patience = time.Minute

var browser context.Context

func TestMain(m *testing.M) {
	stop, err := startBrowser()
	if err != nil {
		fmt.Fprintln(os.Stderr, "starting chromium:", err)
		os.Exit(1)
	}
	defer stop()
	m.Run()
}

func startBrowser() (stop func(), err error) {
	program, err := exec.LookPath("chromium")
	if err != nil {
		return nil, err
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.Flag("no-sandbox", os.Getuid() == 0))
	for _, flag := range []string{"disable-gpu", "disable-quic", "no-first-run", "disable-background-networking", "disable-component-update", "disable-sync"} {
		options = append(options, chromedp.Flag(flag, true))
	}
	allocator, free := chromedp.NewExecAllocator(context.Background(), options...)
	browser, _ = chromedp.NewContext(allocator)
	return func() { chromedp.Cancel(browser); free() }, chromedp.Do(browser)
}

// A page is a tab. Its methods end the test if they fail.
type page struct {
	t   testing.TB
	ctx context.Context
}

// open opens a tab. The test fails if its scripts throw or break the content policy.
func open(t testing.TB, url string) *page {
	t.Helper()
	ctx, cancel := chromedp.NewContext(browser)
	p := &page{t, ctx}
	p.do(chromedp.EmulateViewport(1280, 800))
	messages := chromedp.Console(ctx)
	var listening sync.WaitGroup
	listening.Go(func() {
		for m, err := range messages {
			// The browser logs every refused request, which tests cause on purpose.
			if err == nil && (m.Type == chromedp.ConsoleException || m.Type == "error") && !strings.HasPrefix(m.Text, "Failed to load resource") {
				t.Errorf("in the browser: %s", m.Text)
			}
		}
	})
	t.Cleanup(func() { cancel(); listening.Wait() })
	p.do(chromedp.Navigate(url))
	return p
}

func (p *page) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	if err := chromedp.Do(p.ctx, steps...); err != nil {
		p.t.Fatal(err)
	}
}

// script fills each %s in format with a JavaScript string.
func script(format string, args ...string) string {
	var quoted []any
	for _, arg := range args {
		text, _ := json.Marshal(arg)
		quoted = append(quoted, text)
	}
	return fmt.Sprintf(format, quoted...)
}

func eval[T any](p *page, format string, args ...string) T {
	p.t.Helper()
	v, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](script(format, args...)))
	if err != nil {
		p.t.Fatalf("%s: %v", script(format, args...), err)
	}
	return v
}

func (p *page) until(format string, args ...string) {
	p.t.Helper()
	for deadline := time.Now().Add(patience); !eval[bool](p, "Boolean("+format+")", args...); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatalf("never true: %s\nthe page says:\n%.1000q", script(format, args...), eval[string](p, "document.body.innerText"))
		}
	}
}

// see waits for a visible element that holds the text.
func (p *page) see(selector, text string) {
	p.t.Helper()
	p.until(`[...document.querySelectorAll(%s)].some(e => e.checkVisibility() && e.textContent.includes(%s))`, selector, text)
}

func (p *page) seeValue(selector, value string) {
	p.t.Helper()
	p.until(`document.querySelector(%s)?.value === %s`, selector, value)
}

func (p *page) count(selector string) int {
	p.t.Helper()
	return eval[int](p, `document.querySelectorAll(%s).length`, selector)
}

// middle returns where an element is. The page fills in as answers come, so it
// waits until the element stays put.
func (p *page) middle(selector string) (x, y float64) {
	p.t.Helper()
	var at [2]float64
	eventually(p.t, selector+" to settle", func() bool {
		before := at
		at = eval[[2]float64](p, `(e => {
			if (!e?.checkVisibility()) return [0, 0];
			e.scrollIntoView({block: 'nearest'});
			const r = e.getBoundingClientRect();
			return [r.x + r.width / 2, r.y + r.height / 2];
		})(document.querySelector(%s))`, selector)
		return at == before && at != [2]float64{}
	})
	return at[0], at[1]
}

func (p *page) click(selector string) {
	p.t.Helper()
	p.do(chromedp.MouseClickXY(p.middle(selector)))
}

// doubleClick lets the page answer the first click, as between tells, before the second.
func (p *page) doubleClick(selector string, between func()) {
	p.t.Helper()
	x, y := p.middle(selector)
	p.do(chromedp.MouseClickXY(x, y))
	between()
	p.do(chromedp.MouseClickXY(x, y, chromedp.ClickCount(2)))
}

func (p *page) gone(selector string) {
	p.t.Helper()
	p.until(`!document.querySelector(%s)`, selector)
}

// seeTexts waits until the elements have exactly these texts, in any order.
func (p *page) seeTexts(selector string, want ...string) {
	p.t.Helper()
	slices.Sort(want)
	var got []string
	defer func() {
		if p.t.Failed() {
			p.t.Logf("they are %q", got)
		}
	}()
	eventually(p.t, fmt.Sprintf("%s to be %q", selector, want), func() bool {
		got = eval[[]string](p, `[...document.querySelectorAll(%s)].map(e => e.textContent)`, selector)
		slices.Sort(got)
		return slices.Equal(got, want)
	})
}

// scroll scrolls an element, and waits until the page has heard of it.
func (p *page) scroll(selector string, top int) {
	p.t.Helper()
	p.until(`(e => e && (e.scrollTop = +%[2]s, e.scrollTop === +%[2]s))(document.querySelector(%[1]s))`, selector, fmt.Sprint(top))
	p.until(`(window.drawn = false, requestAnimationFrame(() => requestAnimationFrame(() => window.drawn = true)))`)
	p.until(`window.drawn`)
}

func (p *page) seeScrolled(selector string, top int) {
	p.t.Helper()
	p.until(`document.querySelector(%s)?.scrollTop === +%s`, selector, fmt.Sprint(top))
}

// press sends each key's text with its going down, as a keyboard does, so that
// the page can swallow it. chromedp.KeyEvent sends the text whatever happens.
func (p *page) press(keys ...string) {
	p.t.Helper()
	for _, key := range strings.Join(keys, "") {
		events := kb.Encode(key)
		if len(events) == 3 {
			events[0].Text = events[1].Text
			events = slices.Delete(events, 1, 2)
		}
		for _, e := range events {
			_, err := chromedp.Call(p.ctx, input.DispatchKeyEvent, *e)
			must(p.t, err)
		}
	}
}

// fill types over what a field holds.
func (p *page) fill(selector, text string) {
	p.t.Helper()
	p.click(selector)
	p.until(`(document.activeElement.select(), true)`)
	p.press(kb.Backspace, text)
}

func (p *page) visit(fragment string) {
	p.t.Helper()
	p.until(`location.hash = %s`, fragment)
}

// field selects the control of a property.
func field(name string) string  { return row(name) + " :is(input, textarea, select)" }
func method(name string) string { return fmt.Sprintf(".method[data-name=%q]", name) }
func row(name string) string    { return fmt.Sprintf(".property[data-name=%q]", name) }

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
