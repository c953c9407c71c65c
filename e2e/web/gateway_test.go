package web

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/kin/kin/internal/hosttest"
)

// A gateway is examples/gateway, running its own document on free ports.
type gateway struct {
	program, dir string
	document     string
	inspector    string // its URL
}

func startGateway(t testing.TB, args ...string) *gateway {
	text, err := os.ReadFile("../../examples/gateway/gateway.yaml")
	must(t, err)
	return startGatewayOn(t, string(text), args...)
}

func startGatewayOn(t testing.TB, document string, args ...string) *gateway {
	g := &gateway{program: hosttest.Build(t, "examples/gateway"), dir: t.TempDir()}
	g.document = regexp.MustCompile(`addr: "[^"]*"`).ReplaceAllString(document, `addr: "127.0.0.1:0"`)
	must(t, os.WriteFile(filepath.Join(g.dir, "gateway.yaml"), []byte(g.document), 0o600))

	cmd := g.command(append([]string{"run", "gateway.yaml", "--qmp", "unix:s", "--web", "0", "--web-write"}, args...)...)
	stderr, err := cmd.StderrPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { cmd.Process.Kill(); cmd.Wait() })
	for lines := bufio.NewScanner(stderr); g.inspector == ""; {
		if !lines.Scan() {
			t.Fatal("the gateway printed no URL")
		}
		t.Log(lines.Text())
		g.inspector = regexp.MustCompile(`http://\S+token=\S+`).FindString(lines.Text())
	}
	go io.Copy(io.Discard, stderr)
	return g
}

func (g *gateway) command(args ...string) *exec.Cmd {
	cmd := exec.Command(g.program, args...)
	cmd.Dir, cmd.Env = g.dir, append(os.Environ(), "KIN_CONNECT=unix:s")
	return cmd
}

// apply applies the gateway's document with some words replaced.
func (g *gateway) apply(t testing.TB, oldnew ...string) error {
	must(t, os.WriteFile(filepath.Join(g.dir, "next.yaml"), []byte(strings.NewReplacer(oldnew...).Replace(g.document)), 0o600))
	return g.command("apply", "next.yaml").Run()
}

func fetch(t testing.TB, url string) string {
	t.Helper()
	response, err := http.Get(url)
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return string(body)
}

func TestGateway(t *testing.T) {
	g := startGateway(t)

	t.Run("is refused without the token", func(t *testing.T) {
		base, _, _ := strings.Cut(g.inspector, "?")
		for _, url := range []string{base, base + "?token=guess", base + "metrics"} {
			p := open(t, "about:blank")
			response, err := chromedp.RunResponse(p.ctx, chromedp.Navigate(url))
			if must(t, err); response.Status != http.StatusUnauthorized {
				t.Errorf("%s: status %d", url, response.Status)
			}
			p.see("body", "token is missing or wrong")
		}
	})

	t.Run("an edit changes the response", func(t *testing.T) {
		p := open(t, g.inspector+"#graph/")
		p.click(`.graph .node[aria-label="/objects/public"]`)
		p.see(row("bound")+" .value", "127.0.0.1:")
		address := "http://" + eval[string](p, `document.querySelector(%s).textContent`, row("bound")+" .value")
		if got := fetch(t, address); got != "hello" {
			t.Fatalf("the gateway answers %q", got)
		}
		p.click(`#tree [title="/objects/router/routes[hello]/handler"]`)
		p.seeValue(field("body"), "hello")
		p.fill(field("body"), markup+kb.Enter)
		eventually(t, "the new body", func() bool { return fetch(t, address) == markup })

		p.visit("#changes")
		p.see(".journal .value", markup)
		if n := p.count("main :is(img, b)"); n != 0 {
			t.Errorf("the page has %d elements made of markup", n)
		}
	})

	t.Run("a required property returns to the document's value", func(t *testing.T) {
		p := open(t, g.inspector+"#object/objects/limit")
		p.fill(field("rate"), "7"+kb.Enter)
		p.gone(".edited")
		p.click(row("rate") + " .unset")
		p.seeValue(field("rate"), "100")
		p.fill(field("burst"), "-1"+kb.Enter)
		p.see(row("burst")+" .error", "0 to 4294967295")
		p.press(kb.Escape)

		p.visit("#object/objects/router/routes[api]")
		p.see(row("handler")+" .reading", "routes[api]/handler") // an inline child has no editor
	})

	t.Run("values are searched", func(t *testing.T) {
		p := open(t, g.inspector)
		p.fill("#search", "route /API/")
		p.see("#tally", "1 match")
		p.see("#tree .match", "prefix /api/")
		p.press(kb.Enter)
		p.see("h1", "routes[api]")
	})

	t.Run("the document downloads", func(t *testing.T) {
		p, dir := open(t, g.inspector+"#history"), t.TempDir()
		_, err := chromedp.CallBrowser(p.ctx, cdpbrowser.SetDownloadBehavior, cdpbrowser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: dir})
		must(t, err)
		want, err := g.command("dump").Output()
		must(t, err)
		p.click(".download button")
		eventually(t, "the file", func() bool {
			got, _ := os.ReadFile(filepath.Join(dir, "kin.yaml"))
			return string(got) == string(want)
		})
	})

	t.Run("applies", func(t *testing.T) {
		p := open(t, g.inspector+"#history")
		p.see(".apply", "/objects/router")
		must(t, g.apply(t, "rate: 100", "rate: 250"))
		p.click(`[data-revision="3"] summary`)
		p.see(".apply .change", "/objects/limit rate 100 → 250")
		if g.apply(t, "rate-limiter", "rate-limitr") == nil {
			t.Fatal("a bad document was applied")
		}
		p.see(".apply .error", "rate-limitr")
		p.visit("#changes")
		p.see(".journal .change", "/objects/limit rate 100 → 250")
		if g.apply(t, "rate: 100", "rate: -5") == nil {
			t.Fatal("a bad document was applied")
		}
		must(t, g.apply(t))
		p.see("#notices", "-5 is out of range")
		p.click("#notices a")
		p.see(".apply .totals", "1 update")
		p.see(".apply .error", "rate-limitr")
		p.see(".apply .error", "-5 is out of range")
		p.gone(".notice")
		metrics := fetch(t, strings.Replace(g.inspector, "?", "metrics?", 1))
		for _, line := range []string{`kin_applies_total{outcome="applied"} 3`, `kin_applies_total{outcome="refused"} 2`, `kin_instances{class="router"} 1`} {
			if !strings.Contains(metrics, line+"\n") {
				t.Errorf("no %s in\n%s", line, metrics)
			}
		}
	})
}

func TestModulesShowWhatPinsThem(t *testing.T) {
	modules := t.TempDir()
	file := filepath.Join(modules, "shout.wasm")
	build := exec.Command("go", "build", "-C", "../..", "-buildmode=c-shared", "-o", file, "./examples/gateway/shout/wasm")
	build.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	run := func(cmd *exec.Cmd) {
		t.Helper()
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %v\n%s", cmd, err, out)
		}
	}
	run(build)
	g := startGateway(t, "--module-dir", modules)
	p := open(t, g.inspector+"#modules")
	p.see(".modules", "rate-limiter")

	run(g.command("module", "load", file))
	p.see(".modules .card:first-child", "it can be unloaded")
	run(g.command("add", "shout,id=loud"))
	p.see(".modules .card:first-child", "Pinned byinstance /objects/loud")
	var many strings.Builder
	for i := range 120 {
		fmt.Fprintf(&many, "  s%d: {type: shout}\n", i)
	}
	must(t, g.apply(t, "objects:\n", "objects:\n"+many.String()))
	p.see(".modules .pager", "1–50 of 100")
	p.click(`.modules p > a[href="#class/shout"]`) // the way to the rest
	p.click(`[aria-label="last page of instances"]`)
	p.see(".pager", "101–121 of 121")
	must(t, g.apply(t))
	p.visit("#modules")
	p.click(`.modules a[href="#object/objects/loud"]`)
	p.see(".lineage", "shout ‹ filter")
}
