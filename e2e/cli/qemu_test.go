// Package cli tests the kin command on an unmodified QEMU.
package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kin/kin/internal/hosttest"
)

type session struct {
	*testing.T
	program, socket string
}

func (s session) command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(s.Context(), 2*time.Minute)
	s.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, s.program, args...)
	cmd.Env = append(os.Environ(), "KIN_CONNECT=unix:"+s.socket, "KIN_TIMEOUT=1m")
	return cmd
}

// want runs a command line, and checks its exit code and that its standard
// output, or on failure its standard error, matches each pattern.
func (s session) want(code int, line string, patterns ...string) string {
	s.Helper()
	var stdout, stderr strings.Builder
	cmd := s.command(strings.Fields(line)...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != code {
		s.Fatalf("kin %s: %v, want exit code %d\n%s", line, err, code, &stderr)
	}
	out := stdout.String()
	if code != 0 {
		out = stderr.String()
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(out) {
			s.Errorf("kin %s: no %s in\n%.2000s", line, pattern, out)
		}
	}
	return out
}

type node struct {
	Name, Path, Type string
	Properties       map[string]any
	Unreadable       map[string]string
	Children         []node
}

func (n node) index(byPath map[string]node) map[string]node {
	byPath[n.Path] = n
	for _, child := range n.Children {
		child.index(byPath)
	}
	return byPath
}

func TestQEMU(t *testing.T) {
	program := hosttest.Build(t, "cmd/kin")
	run := func(name string, f func(session), qemuArgs ...string) {
		t.Run(name, func(t *testing.T) { f(session{t, program, hosttest.QEMU(t, "q35", qemuArgs...)}) })
	}
	run("tree", testTree)
	run("describe", testDescribe)
	run("looking is harmless", testLookingIsHarmless)
	run("objects", testObjects)
	run("devices", testDevices, "-device", "qemu-xhci,id=usb", "-device", "pcie-root-port,id=rp,chassis=1")
	run("watch", testWatch)
	run("secret", testSecret, "-object", "secret,id=key,data=hunter2")
}

func testTree(s session) {
	var root node
	if err := json.Unmarshal([]byte(s.want(0, "tree --values --json")), &root); err != nil {
		s.Fatal(err)
	}
	objects, unreadable := root.index(map[string]node{}), 0
	for _, o := range objects {
		unreadable += len(o.Unreadable)
		if o.Properties["type"] != o.Type {
			s.Errorf("%s is a %s, but its type is %v", o.Path, o.Type, o.Properties["type"])
		}
	}
	if mch := objects["/machine/q35/mch"]; len(objects) < 100 || unreadable == 0 || mch.Properties["realized"] != true {
		s.Errorf("%d objects, %d unreadable properties, and mch is %+v", len(objects), unreadable, mch.Properties)
	}
	if lines := strings.Count(s.want(0, "tree", `─ q35 \(q35-pcihost\)$`), "\n"); lines != len(objects) {
		s.Errorf("%d lines for %d objects", lines, len(objects))
	}
	s.want(0, "tree --values", `crash-information = <unreadable: .+>`)
	s.want(0, "tree ioapic", `\A/machine/q35/ioapic \(ioapic\)`, `in\[9\].*\n.*in\[10\]`)
	s.want(0, "tree mch/parent_bus --depth 0", `\A/machine/q35/pcie.0 \(PCIE\)`)
	s.want(0, "tree --class pci-device", `\(ICH9-LPC\)`)
	s.want(1, "tree /nope", `not found`)

	dot := exec.Command("dot", "-Tplain")
	dot.Stdin = strings.NewReader(s.want(0, "tree /machine/q35 --depth 1 --dot"))
	if out, err := dot.CombinedOutput(); err != nil || !strings.Contains(string(out), "parent_bus") {
		s.Errorf("dot: %v\n%s", err, out)
	}
	s.want(0, "__complete get /machine/q", `^/machine/q35/\t`)
	s.want(0, "__complete get mch real", `^realized\t`)
}

func testDescribe(s session) {
	s.want(0, "describe e1000 --instantiate", `e1000 → e1000-base → pci-device → device → object`, `interfaces .*conventional-pci-device`, `mitigation +bool +default true`)
	s.want(0, "describe /machine/q35/pcie.0", `^Linked from:`, `^  /machine/q35/mch +parent_bus$`)
	s.want(0, "describe user-creatable", `\(interface\)`, `implementers .*iothread`)
	s.want(0, "describe mch/parent_bus", `\A/machine/q35/pcie.0 `)
	s.want(1, "describe e1001", `did you mean "e1000"`)
	s.want(4, "describe e1000 --layout", `QEMU [\d.]+ does not offer`)
	eeproms := strings.Count(s.want(0, "tree"), "(smbus-eeprom)")
	s.want(0, "classes --used", `^ +`+strconv.Itoa(eeproms)+` +\d+ .*─ smbus-eeprom$`)
}

// An instance of any of these that is made and dropped aborts QEMU 7.2.
func testLookingIsHarmless(s session) {
	for _, class := range []string{"colo-compare", "qio-net-listener", "x-remote-object"} {
		s.want(0, "describe "+class, class+` → object`)
		s.want(0, "__complete add "+class+" i", `^id=`)
	}
	s.want(0, "__complete add colo-compare pri", `^primary_in=`)
	s.want(1, "add colo-compare,id=c", `missing`)
	s.want(0, "get /machine type", `q35`)
}

func testObjects(s session) {
	s.want(0, "add memory-backend-ram,id=m,size=2M,merge=off", `^/objects/m$`)
	s.want(0, "get m size", `^2097152$`)
	s.want(0, "get m merge", `^false$`)
	s.want(0, "set m merge on --json", `"value":true`)
	s.want(1, "set m merge 2", `merge`)
	s.want(1, "get m mrege", `did you mean "merge"`)
	s.want(0, "add throttle-group id=t limits.bps-total=100")
	s.want(0, "get t limits", `"bps-total":100\b`)
	s.want(0, `add {"qom-type":"iothread","id":"io"}`)
	s.want(0, "set io poll-max-ns 1_000")
	s.want(0, "get io", `^poll-max-ns = 1000$`)
	s.want(4, "unset m merge", `QEMU [\d.]+ does not offer kin-unset`)
	s.want(4, "call m reset", `does not offer kin-call`)
	s.want(0, "del m")
	s.want(1, "get m size", `not found`)
}

// QEMU itself hands out the data of a secret object.
func testSecret(s session) {
	s.want(1, "get key data", `secret`)
	for _, line := range []string{"tree /objects -v", "tree key -v --json", "get key", "describe key", "describe key --json", "watch key data --initial -n 1"} {
		if out := s.want(0, line, `data.*secret`); strings.Contains(out, "hunter2") {
			s.Errorf("kin %s shows the secret", line)
		}
	}
}

func testDevices(s session) {
	s.want(0, "add usb-tablet id=tablet usb_version=1", `^/machine/peripheral/tablet$`)
	s.want(0, "get tablet usb_version", `^1$`)
	s.want(0, "del tablet")
	s.want(1, "del tablet", `no object or device`)
	s.want(1, "add e1000,id=nic", `hotplug`)

	// A paused guest never lets go of a PCI device.
	s.want(0, "add virtio-rng-pci,id=rng,bus=rp,addr=0.0")
	s.want(3, "del rng --timeout 3s", `the guest was asked to release /machine/peripheral/rng`)
}

func testWatch(s session) {
	clock := regexp.MustCompile(`"path":"([^"]+)","type":"mc146818rtc"`).FindStringSubmatch(s.want(0, "tree --json"))[1]
	s.want(0, "watch "+clock+" date --count 2", `\A(.* date = \{.*"tm_sec".*\n){2}\z`)

	// QEMU greets one client at a time.
	first := s.command("watch", "/objects")
	notices, _ := first.StderrPipe()
	if err := first.Start(); err != nil {
		s.Fatal(err)
	}
	defer first.Wait()
	defer first.Process.Kill()
	for lines := bufio.NewScanner(notices); lines.Scan() && !strings.HasPrefix(lines.Text(), "watching"); {
	}
	s.want(3, "tree --timeout 200ms", `one client at a time`)
}
