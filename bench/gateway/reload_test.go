package gateway

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kin/kin/bench/internal/must"
	"github.com/kin/kin/config"
	"github.com/kin/kin/qmp"
)

const routeCount, editedRoute = 1000, 500

// routes fills in a format for each route. Only the edited one has the given body.
func routes(format, separator, body string) string {
	list := make([]string, routeCount)
	for i := range list {
		list[i] = fmt.Sprintf(format, i, "hello")
	}
	list[editedRoute] = fmt.Sprintf(format, editedRoute, body)
	return strings.Join(list, separator)
}

// BenchmarkReload sends a whole configuration of 1,000 routes, in which one
// body has changed, to each program's usual admin socket. A new connection must see the new body.
func BenchmarkReload(b *testing.B) {
	b.Run("kin-yaml", func(b *testing.B) {
		reloadKin(b, "bench.yaml", func(body string) string {
			return "kin: 1\nobjects:\n  public: {type: http-listener, addr: '127.0.0.1:0', handler: /objects/router}\n  router:\n    type: router\n    routes:\n" +
				routes("      - id: r%d\n        prefix: /r%[1]d/\n        handler: {type: respond, status: 200, body: %s}\n", "", body)
		})
	})
	b.Run("kin-json", func(b *testing.B) {
		reloadKin(b, "bench.json", func(body string) string {
			return `{"kin": 1, "objects": {"public": {"type": "http-listener", "addr": "127.0.0.1:0", "handler": "/objects/router"}, "router": {"type": "router", "routes": [` +
				routes(`{"id": "r%d", "prefix": "/r%[1]d/", "handler": {"type": "respond", "status": 200, "body": %q}}`, ",", body) + "]}}}"
		})
	})
	b.Run("caddy-json", func(b *testing.B) {
		reloadCaddy(b, "application/json", func(admin, address, body string) string {
			return fmt.Sprintf(`{"admin": {"listen": "%s", "config": {"persist": false}}, "logging": {"logs": {"default": {"level": "ERROR"}}},
				"apps": {"http": {"servers": {"public": {"listen": [%q], "automatic_https": {"disable": true}, "routes": [%s]}}}}}`, admin, address,
				routes(`{"match": [{"path": ["/r%d/*"]}], "handle": [{"handler": "static_response", "status_code": 200, "body": %q}]}`, ",", body))
		})
	})
	b.Run("caddy-caddyfile", func(b *testing.B) {
		reloadCaddy(b, "text/caddyfile", func(admin, address, body string) string {
			return fmt.Sprintf("{\n\tadmin %s\n\tauto_https off\n}\n\nhttp://%s {\n\tbind 127.0.0.1\n%s}\n", admin, strings.TrimPrefix(address, "127.0.0.1"),
				routes("\trespond /r%d/* %s 200\n", "", body))
		})
	})
}

func measure(b *testing.B, address string, text func(body string) string, reload func(text string)) {
	bodies := []string{"one", "another"}
	texts := []string{text(bodies[0]), text(bodies[1])}
	for i := 0; b.Loop(); i++ {
		reload(texts[i%2])
		b.StopTimer()
		c := dial(b, address)
		if body, err := c.get(fmt.Sprintf("/r%d/", editedRoute)); body != bodies[i%2] {
			b.Fatalf("got %q, %v", body, err)
		}
		c.Close()
		b.StartTimer()
	}
}

// reloadKin does what "kin apply" does.
func reloadKin(b *testing.B, name string, text func(body string) string) {
	root, manager, address := start(b, name, text("first"))
	server, socket := qmp.NewServer(root), "unix:"+filepath.Join(b.TempDir(), "qmp")
	qmp.ServeConfig(server, manager)
	l, err := qmp.Listen(socket, nil)
	must.Do(err)
	go server.Serve(b.Context(), l)
	client, err := qmp.Dial(b.Context(), socket, nil)
	must.Do(err)
	defer client.Close()
	measure(b, address, text, func(text string) {
		source, err := config.ReadSource(name, strings.NewReader(text))
		must.Do(err)
		_, err = qmp.ApplyDocument.Call(b.Context(), client, qmp.ApplyArgs{Source: source})
		must.Do(err)
	})
}

func freeAddress(b *testing.B) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must.Do(err)
	defer l.Close()
	return l.Addr().String()
}

func reloadCaddy(b *testing.B, contentType string, text func(admin, address, body string) string) {
	dir := b.TempDir()
	admin, address, file := freeAddress(b), freeAddress(b), filepath.Join(dir, "start.json")
	must.Do(os.WriteFile(file, fmt.Appendf(nil, `{"admin": {"listen": "%s"}}`, admin), 0o600))

	caddy := exec.Command("caddy", "run", "--config", file)
	caddy.Env = []string{"HOME=" + dir}
	must.Do(caddy.Start())
	defer caddy.Wait()
	defer caddy.Process.Kill()
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	load := func(text string) error {
		response, err := client.Post("http://"+admin+"/load", contentType, strings.NewReader(text))
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if reply, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
			return fmt.Errorf("caddy: %s: %.200s", response.Status, reply)
		}
		return nil
	}
	for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(50 * time.Millisecond) {
		if err := load(text(admin, address, "first")); err == nil {
			break
		} else if time.Now().After(deadline) {
			b.Fatal(err)
		}
	}
	measure(b, address, func(body string) string { return text(admin, address, body) }, func(text string) { must.Do(load(text)) })
}
