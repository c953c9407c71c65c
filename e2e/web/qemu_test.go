package web

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/kin/kin/internal/hosttest"
	"github.com/kin/kin/qmp"
	"github.com/kin/kin/visit"
	"github.com/kin/kin/web"
)

func inspectQEMU(t testing.TB, fragment string, args ...string) *page {
	socket := hosttest.QEMU(t, "q35", append(args, "-object", "iothread,id=io", "-object", "secret,id=key,data=hunter2")...)
	dial := func(ctx context.Context) (*qmp.Client, error) { return qmp.Dial(ctx, "unix:"+socket, nil) }
	return open(t, mount(t, dial, web.Options{Write: true})+fragment)
}

func TestQEMU(t *testing.T) {
	second := filepath.Join(t.TempDir(), "s")
	p := inspectQEMU(t, "#object/machine", "-qmp", "unix:"+second+",server=on,wait=off")
	p.see("#status", "QEMU")
	p.see(".lineage", "generic-pc-machine")
	p.see(".note", "reports no changes of values")
	p.gone(".health, .logs, .metric, .restart:not([hidden]), .problem:not(:empty)")

	p.press("/", "q35-pcihost")
	p.see("#tally", "1 match")
	p.press(kb.Enter)
	p.see("h1", "q35")
	p.press(kb.Escape)
	p.click(`#tree [title="/machine/q35/mch"]`)
	p.see("h1", "mch") // the page before has a parent_bus too
	p.click(row("parent_bus") + " .beside a")
	p.see("h1", "pcie.0")
	p.see(".links", "/machine/q35/mch parent_bus")

	p.visit("#object/machine/q35/mch/parent_bus") // through a link
	p.see("h1", "pcie.0")
	p.visit("#object/machine/q35")
	p.see(row("realized")+" .reading", "true")
	p.until(`import('./api.js').then(m => m.ask('set', {path: '/machine/q35', property: 'realized', text: 'off'})).catch(e => window.refusal = e.message)`)
	p.until(`window.refusal?.includes('can abort')`)

	p.visit("#object/objects/io")
	p.fill(field("poll-max-ns"), "0x20000000000001"+kb.Enter)
	p.seeValue(field("poll-max-ns"), "9007199254740993")
	p.fill(field("poll-max-ns"), "-1"+kb.Enter)
	p.see(row("poll-max-ns")+" .error", "range")
	p.press(kb.Escape, "/", "9007199254740993")
	p.see("#tree .match", "poll-max-ns")
	p.fill("#search", "hunter2")
	p.seeTexts("#tally", "0 matches")
	p.press(kb.Escape)

	p.visit("#object/objects/key")
	p.see(row("data"), "secret")
	if all := eval[string](p, `document.body.textContent + [...document.querySelectorAll('input, textarea')].map(e => e.value)`); strings.Contains(all, "hunter2") {
		t.Error("the page shows a secret")
	}

	p.visit("#graph/machine/q35")
	p.see(".graph .node", "pcie.0")
	p.visit("#classes")
	p.fill(".toolbar input", "q35-pcihost")
	p.see(`.classes [data-name="q35-pcihost"] .strong`, "1")
	p.visit("#class/pci-device")
	p.see(".links", "/machine/q35/mch")
	p.visit("#class/user-creatable")
	p.see(".chips", "iothread")
	p.visit("#modules")
	p.see(".note", "does not report modules")
	p.visit("#overview")
	p.see(".note", "does not report health")
	p.visit("#history")
	p.see(".note", "has no applies")
	p.visit("#logs/machine")
	p.see(".logs", "keeps no logs")
	p.visit("#changes")
	p.see(".note", "not changes of values")

	// What another client does shows too.
	other := hosttest.Dial(t, second)
	_, err := other.Execute(t.Context(), "system_reset", visit.Node{})
	must(t, err)
	p.see(".journal .change", "RESET")
	_, err = qmp.ObjectDel.Call(t.Context(), other, qmp.IDArgs{ID: "key"})
	must(t, err)
	p.see("#tree", "iothread")
	p.until(`!document.querySelector('#tree [title="/objects/key"]')`)
}

func TestEveryQEMUObjectCanBeRead(t *testing.T) {
	p := inspectQEMU(t, "")
	p.see(".graph", "memory-region")
	p.until(`import('./api.js').then(async ({ask}) => {
		const {entries} = await ask('search');
		for (const {path} of entries) await ask('object', {path});
		return entries.length > 200 ? 'all read' : 'too few';
	}).catch(String).then(result => document.title = result)`)
	p.until(`!document.title.endsWith('· kin')`)
	if got := eval[string](p, "document.title"); got != "all read" {
		t.Error(got)
	}
}
