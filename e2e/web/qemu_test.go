package web

import (
	"context"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/kin/kin/internal/hosttest"
	"github.com/kin/kin/qmp"
	"github.com/kin/kin/web"
)

func inspectQEMU(t testing.TB, fragment string) *page {
	socket := hosttest.QEMU(t, "q35", "-object", "iothread,id=io", "-object", "secret,id=key,data=hunter2")
	dial := func(ctx context.Context) (*qmp.Client, error) { return qmp.Dial(ctx, "unix:"+socket, nil) }
	return open(t, mount(t, dial, web.Options{Write: true})+fragment)
}

func TestQEMU(t *testing.T) {
	p := inspectQEMU(t, "#object/machine")
	p.see("#status", "QEMU")
	p.see(".lineage", "generic-pc-machine")
	p.see(".note", "reports no changes of values")

	p.press("/", "q35-pcihost")
	p.see("#tally", "1 match")
	p.press(kb.Enter, kb.Escape)
	p.see("h1", "q35")
	p.click(`#tree [title="/machine/q35/mch"]`)
	p.click(row("parent_bus") + " .beside a")
	p.see("h1", "pcie.0")
	p.see(".links", "/machine/q35/mch parent_bus")

	p.visit("#object/objects/io")
	p.fill(field("poll-max-ns"), "0x20000000000001"+kb.Enter)
	p.seeValue(field("poll-max-ns"), "9007199254740993")
	p.fill(field("poll-max-ns"), "-1"+kb.Enter)
	p.see(row("poll-max-ns")+" .error", "range")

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
	p.visit("#modules")
	p.see(".note", "does not report modules")
	p.visit("#changes")
	p.see(".note", "has no applies")
}
