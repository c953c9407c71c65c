// Package secrets gives a host secrets in every way, good and bad, and looks for
// them in everything that comes out.
package secrets

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/kin/kin/internal/wasmtest"
)

// marker matches each secret: as text, in base64, as a list of bytes, and the numeric one.
var marker = regexp.MustCompile(`(?i)hunter2|aHVudGVyM|104.{1,2}117.{1,2}110|68756e746572|73519284`)

const token = "0123456789abcdef"

var classes = []string{"secrets", "heir", "own"}

// good is a value that each property takes, as JSON, which is YAML too.
var good = [][2]string{
	{"live", `"hunter2-live"`},
	{"pin", `73519284`},
	{"key", `"` + base64.StdEncoding.EncodeToString([]byte("hunter2-key")) + `"`},
	{"tokens", `{"hunter2-name": "hunter2-token"}`},
	{"login", `{"user": "ada", "password": "hunter2-member", "pin": 73519284}`},
	{"logins", `[{"user": "ada", "password": "hunter2-item"}]`},
}

// bad is values that are refused, as JSON and as a person types them.
var bad = []struct{ property, json, text string }{
	{"live", `"hunter2-weak"`, "hunter2-weak"},
	{"live", `["hunter2"]`, ""},
	{"live", `{"hunter2": 1}`, ""},
	{"pin", `"hunter2"`, "hunter2"},
	{"pin", `973519284`, "973519284"},
	{"pin", `7351928400000`, "73519284.5"},
	{"mode", `"hunter2"`, "hunter2"},
	{"wait", `"hunter2"`, "1hunter2"},
	{"peer", `"hunter2"`, "hunter2"},
	{"key", `"hunter2!"`, "hunter2!"},
	{"tokens", `{"hunter2": ["hunter2"]}`, "hunter2"},
	{"tokens", `"hunter2"`, `{"hunter2": hunter2}`},
	{"tokens", `{"hunter2": null}`, "hunter2=a,hunter2.b=c"},
	{"login", `{"pin": "hunter2"}`, "pin=hunter2"},
	{"login", `{"password": "hunter2", "user": []}`, "password=a,hunter2"},
	{"login", `{"pasword": "hunter2"}`, `{"password": "hunter2}`},
	{"login", `{"password": "a", "pasword": 1}`, "password=a,hunter2=b"},
	{"login", `{"password": []}`, "password=a,hunter2.1=b"},
	{"login", `"ada:hunter2"`, `{"password": hunter2}`},
	{"logins", `[{"password": 73519284, "pin": []}]`, `[{"pin": "hunter2"}]`},
}

// A transcript is safe to write and read at once.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

// A host is a running one. Its methods check all that they receive.
type host struct {
	*testing.T
	web string
}

func (h host) must(err error) {
	if h.Helper(); err != nil {
		h.Fatal(err)
	}
}

func (h host) screen(what, output string) string {
	h.Helper()
	for line := range strings.Lines(output) {
		if at := marker.FindStringIndex(line); at != nil {
			h.Errorf("%s shows a secret: %s", what, line[max(0, at[0]-200):min(len(line), at[1]+80)])
			break
		}
	}
	return output
}

func (h host) try(args ...string) (string, error) {
	h.Helper()
	ctx, cancel := context.WithTimeout(h.Context(), 2*time.Minute)
	defer cancel()
	out, err := exec.CommandContext(ctx, "./host", args...).CombinedOutput()
	return h.screen(fmt.Sprintf("%q", args), string(out)), err
}

func (h host) run(args ...string) string {
	h.Helper()
	out, err := h.try(args...)
	if err != nil {
		h.Errorf("%q: %v\n%s", args, err, out)
	}
	return out
}

func (h host) refuse(args ...string) {
	h.Helper()
	if out, err := h.try(args...); err == nil {
		h.Errorf("%q is not refused:\n%s", args, out)
	}
}

// background runs a command until the test ends, and waits for it to print ready.
func (h host) background(ready string, args ...string) (*os.Process, *transcript) {
	cmd, out := exec.Command("./host", args...), new(transcript)
	cmd.Stdout, cmd.Stderr = out, out
	h.must(cmd.Start())
	h.Cleanup(func() {
		cmd.Process.Signal(os.Interrupt)
		cmd.Wait()
		h.screen(args[0], out.String())
	})
	h.await(out, ready)
	return cmd.Process, out
}

func (h host) await(out *transcript, text string) {
	h.Helper()
	for limit := time.Now().Add(2 * time.Minute); !strings.Contains(out.String(), text); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(limit) {
			h.Fatalf("no %q in:\n%s", text, out)
		}
	}
}

// qmp sends a command as it is written, and reports whether it succeeds.
func (h host) qmp(command, format string, args ...any) bool {
	h.Helper()
	conn, err := net.Dial("unix", "s")
	h.must(err)
	defer conn.Close()
	request := fmt.Sprintf(`{"execute": %q, "arguments": {%s}}`, command, fmt.Sprintf(format, args...))
	fmt.Fprint(conn, `{"execute": "qmp_capabilities"}`, request)
	h.must(conn.(*net.UnixConn).CloseWrite())
	out, err := io.ReadAll(conn)
	h.must(err)
	return !strings.Contains(h.screen(request, string(out)), "\n"+`{"error"`)
}

// page asks the inspector, and reports whether it agrees.
func (h host) page(name, format string, args ...any) bool {
	h.Helper()
	method, body := http.MethodPost, fmt.Sprintf(format, args...)
	if body == "" {
		method = http.MethodGet
	}
	r, err := http.NewRequest(method, h.web+name+"?token="+token, strings.NewReader(body))
	h.must(err)
	reply, err := http.DefaultClient.Do(r)
	h.must(err)
	defer reply.Body.Close()
	out, err := io.ReadAll(reply.Body)
	h.must(err)
	h.screen("the inspector's "+name+" "+body, string(out))
	return reply.StatusCode == http.StatusOK
}

func (h host) expect(want, got bool) {
	if h.Helper(); got != want {
		h.Errorf("success is %v", got)
	}
}

func (h host) write(name, text string) string {
	h.must(os.WriteFile(name, []byte(text), 0o600))
	return name
}

const preamble = "kin: 1\nmodules: {safe: safe.wasm}\nobjects:\n"

// document has three objects of each class. Their secrets differ with the edition.
func document(edition string) string {
	text := preamble
	for _, class := range classes {
		text += fmt.Sprintf("  %s-literal:\n    type: %[1]s\n    plain: hunter2-%s\n", class, edition)
		for _, p := range good {
			text += fmt.Sprintf("    %s: %s\n", p[0], strings.ReplaceAll(p[1], "hunter2-", "hunter2-"+edition))
		}
		text += fmt.Sprintf("  %s-env: {type: %[1]s, plain: {$env: SECRET}, live: {$env: SECRET}, login: {password: {$env: SECRET}}}\n", class)
		text += fmt.Sprintf("  %s-file: {type: %[1]s, plain: {$file: secret}, key: {$file: secret}, logins: [{password: {$file: secret}}]}\n", class)
	}
	return text
}

func TestSecretsStayIn(t *testing.T) {
	h, dir := host{T: t}, t.TempDir()
	if out, err := exec.Command("go", "build", "-o", filepath.Join(dir, "host"), "./testdata/host").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	h.must(wasmtest.BuildTo(filepath.Join(dir, "safe.wasm"), "./testdata/module"))
	t.Chdir(dir)
	for name, value := range map[string]string{"SECRET": "hunter2-env", "KIN_CONNECT": "unix:s", "KIN_TIMEOUT": "1m", "KIN_WEB_TOKEN": token, "XDG_CACHE_HOME": dir} {
		t.Setenv(name, value)
	}
	h.write("secret", "hunter2-file\n")
	process, log := h.background("token=", "run", h.write("app.yaml", document("first")), "--qmp", "unix:s", "--module-dir", ".", "--web", "0", "--web-write",
		"--object", "own,id=flag,plain=hunter2-flag,login.password=hunter2-flag")
	h.web = regexp.MustCompile(`http://[^/]+/`).FindString(log.String())
	h.expect(true, h.page("poll", "{}")) // starts its journal
	_, events := h.background("watching", "watch", "/", "--recursive", "--json")
	h.background("watching", "watch", "heir-literal", "rotated")
	h.background("watching", "watch", "secrets-literal", "alias", "--initial")
	h.background("watching", "watch", "own-literal", "login", "--initial")
	h.background("watching", "watch", "own-literal", "--poll", "200ms")
	for _, name := range []string{"secrets-literal", "heir-env"} {
		if got := h.run("call", name, "count"); got != "3\n" {
			t.Errorf("%s has %s secrets", name, got)
		}
	}

	for _, class := range classes {
		h.accept(class)
		h.reject(class)
	}
	h.call()
	h.reconfigure()
	h.look()

	h.write("app.yaml", preamble+"  x: {type: own, pin: hunter2}\n")
	h.must(process.Signal(syscall.SIGHUP))
	h.await(log, "app.yaml:4")
	h.await(events, `"name":"live"`)
}

func (h host) accept(class string) {
	path := "/objects/" + class + "-literal"
	for _, p := range good {
		h.expect(true, h.qmp("qom-set", `"path": %q, "property": %q, "value": %s`, path, p[0], p[1]))
		h.expect(true, h.qmp("object-add", `"qom-type": %q, "id": "%[1]s-%s", %[2]q: %s`, class, p[0], p[1]))
		h.qmp("qom-get", `"path": %q, "property": %q`, path, p[0])
	}
	h.run("set", path, "live", "hunter2-typed")
	h.run("set", path, "login", "user=bob,password=hunter2-typed", "--json")
	h.run("add", class, "id="+class+"-added", "plain=hunter2-added")
	h.expect(true, h.page("set", `{"path": %q, "property": "live", "text": "hunter2-page"}`, path))
	h.expect(false, h.qmp("qom-set", `"path": %q, "property": "tokens", "value": {"hunter2": "a", "hunter2": "b"}`, path))
	h.refuse("set", path, "plain", "hunter2-late")
	h.refuse("set", path, "liev", "hunter2")
	h.refuse("set", path, "live", "two", "hunter2")
	h.refuse("set", path, "live", "-hunter2")
	h.refuse("set", path, "live", "--hunter2")
	h.refuse("set", path, "live=hunter2")
	h.refuse("add", class+",id=x,plain=a,hunter2")
	h.refuse("add", class, "id=x", "plain=two", "hunter2")
	h.refuse("add", `{"qom-type": "`+class+`", "id": "x", "plain": hunter2}`)
}

func (h host) reject(class string) {
	path, all := "/objects/"+class+"-literal", preamble
	for i, b := range bad {
		h.expect(false, h.qmp("qom-set", `"path": %q, "property": %q, "value": %s`, path, b.property, b.json))
		h.expect(false, h.qmp("object-add", `"qom-type": %q, "id": "x", %q: %s`, class, b.property, b.json))
		all += fmt.Sprintf("  json%d: {type: %s, %s: %s}\n", i, class, b.property, b.json)
		if b.text == "" {
			continue
		}
		h.refuse("set", path, b.property, b.text)
		h.refuse("add", class, "id=x", b.property+"="+b.text)
		h.expect(false, h.page("set", `{"path": %q, "property": %q, "text": %q}`, path, b.property, b.text))
		all += fmt.Sprintf("  file%d: {type: %s, %s: {$file: %s}}\n", i, class, b.property, h.write(fmt.Sprint("bad", i), b.text))
		if class == classes[0] {
			h.refuse("run", "--object", class+",id=x,"+b.property+"="+strings.ReplaceAll(b.text, ",", ",,"))
		}
	}
	h.refuse("check", h.write("bad.yaml", all))
	h.refuse("apply", "bad.yaml")
	h.expect(true, h.page("history", "{}"))
}

func (h host) call() {
	h.run("call", "heir-literal", "rotate", "user=eve", "password=hunter2-call")
	h.refuse("call", "heir-literal", "rotate", "pin=hunter2")
	h.expect(true, h.page("call", `{"path": "heir-literal", "method": "rotate", "input": {"password": "hunter2"}}`))
	h.expect(false, h.page("call", `{"path": "heir-literal", "method": "rotate", "input": {"password": hunter2}}`))
}

func (h host) reconfigure() {
	// Passwords that YAML takes for syntax.
	for _, value := range []string{"*hunter2", "&hunter2 [", "!hunter2", "{hunter2", "{hunter2}", "[hunter2]", `"hunter2`, `"\hunter2"`, "@hunter2", "%hunter2", "a: hunter2", "|hunter2", "!a!hunter2 x"} {
		h.refuse("check", h.write("bad.yaml", "kin: 1\nobjects:\n  x:\n    type: secrets\n    plain: "+value+"\n"))
	}
	h.refuse("check", h.write("bad.json", `{"kin": 1, "objects": {"x": {"type": "secrets", "plain": hunter2}}}`))
	h.write("secret", "hunter2-changed\n")
	h.run("plan", h.write("next.yaml", document("second")))
	h.run("plan", "next.yaml", "--json")
	h.run("apply", "next.yaml")
	h.run("set", "own-env", "live", "hunter2-by-hand")
	h.run("set", "own-env", "login", "password=hunter2-by-hand")
	h.run("plan", "next.yaml")
	h.run("module", "upgrade", "safe.wasm")
	if plan := h.run("plan", h.write("dump.yaml", h.run("dump"))); !strings.Contains(plan, "no changes") {
		h.Errorf("the dump has lost something:\n%s", plan)
	}
	h.run("unset", "own-env", "live", "--json")
	h.run("unset", "own-env", "login")
}

func (h host) look() {
	for _, command := range []string{
		"dump --json", "tree --values", "tree --values --json", "tree --dot --values", "tree --mermaid", "classes --json",
		"schema", "abi snapshot", "module list --all", "module list --json", "get secrets-literal",
	} {
		h.run(strings.Fields(command)...)
	}
	h.refuse("get", "secrets-literal", "alias")
	h.expect(true, h.qmp("query-qmp-schema", ""))
	h.expect(true, h.qmp("kin-config-status", ""))
	for _, name := range []string{"poll", "classes", "modules", "history", "document", "draining", "graph", "search", "rows"} {
		h.expect(true, h.page(name, "{}"))
	}
	for _, name := range []string{"", "metrics", "snapshot.json"} {
		h.expect(true, h.page(name, ""))
	}
	for _, class := range classes {
		path := "/objects/" + class + "-literal"
		for _, subject := range []string{class, path} {
			h.run("describe", subject, "--layout")
			h.run("describe", subject, "--json")
		}
		h.run("get", path, "--json")
		h.run("get", path, "logins")
		h.refuse("get", path, "live")
		for _, property := range []string{"plain", "live", "login"} {
			h.run("__complete", "set", path, property, "")
		}
		h.run("__complete", "add", class, "plain=")
		h.expect(true, h.qmp("qom-list", `"path": %q`, path))
		h.expect(true, h.qmp("qom-list-get", `"paths": [%q]`, path))
		h.expect(true, h.qmp("qom-list-properties", `"typename": %q`, class))
		h.expect(true, h.page("object", `{"path": %q}`, path))
		h.expect(true, h.page("class", `{"typename": %q}`, class))
	}
}
