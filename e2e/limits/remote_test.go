package limits

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

func setting(property string) string { return `"path":"b","property":"` + property + `",` }

func TestRequests(t *testing.T) {
	for name, try := range map[string]func(h *host){
		"size": func(h *host) {
			h.qmp(accepted, "qom-set", setting("text"), `"value":"`, rep("x", 64*MiB-200), `"`)
			h.qmp("64 MiB", "qom-set", setting("text"), `"value":"`, rep("x", 200*MiB), `"`)
		},
		"tokens": func(h *host) {
			h.qmp(accepted, "qom-set", setting("numbers"), `"value":[`, rep("0,", MiB-100), `0]`)
			h.qmp("tokens", "qom-set", setting("numbers"), `"value":[`, rep("0,", 30*MiB), `0]`)
		},
		"members": func(h *host) {
			members := numbered(`"k%[1]d":1,`, 500_000) + `"k":1`
			h.qmp(accepted, "qom-set", setting("table"), `"value":{`, members, `}`)
			h.qmp("k0", "qom-list", members)
			h.qmp("k0", "object-add", `"qom-type":"box","id":"x",`, members)
		},
		"depth": func(h *host) {
			h.qmp(accepted, "qom-set", setting("any"), `"value":`, nest(1020))
			h.qmp(accepted, "qom-get", `"path":"b","property":"any"`)
		},
		"text": func(h *host) {
			h.qmp(accepted, "kin-set-text", setting("numbers"), `"text":"`, rep("0,", 1_000_000), `0"`)
			h.qmp("values", "kin-set-text", setting("numbers"), `"text":"`, rep("0,", 31*MiB), `0"`)
		},
		"text as JSON": func(h *host) {
			h.qmp("values", "kin-set-text", setting("numbers"), `"text":"[`, rep("0,", 31*MiB), `0]"`)
			h.qmp("deep", "kin-set-text", setting("any"), `"text":"`, nest(10*MiB), `"`)
		},
		"number": func(h *host) {
			h.qmp("numbers", "kin-set-text", setting("numbers"), `"text":"`, rep("9", 30*MiB), `"`)
			h.qmp("any", "qom-set", setting("any"), `"value":`, rep("9", 30*MiB))
		},
		"key=value": func(h *host) {
			h.qmp(accepted, "kin-add-text", `"spec":"box,id=x`, numbered(",numbers.%[1]d=0", 300_000), `"`)
			h.qmp("values", "kin-add-text", `"spec":"box,id=y`, numbered(",any.k%[1]d"+rep(".a", 1000)+"=0", 30_000), `"`)
			h.qmp("deep", "kin-add-text", `"spec":"box,id=y,any`, rep(".a", 10*MiB), `=0"`)
		},
		"names": func(h *host) {
			long := `"` + rep("n", 30*MiB) + `"`
			h.qmp(accepted, "object-add", `"qom-type":"box","id":"`, rep("n", 1024), `"`)
			h.qmp("1024", "object-add", `"qom-type":"box","id":`, long)
			h.qmp("class", "object-add", `"id":"x","qom-type":`, long)
			h.qmp("nnn", "object-add", `"id":"x","qom-type":"box",`, long, `:1`)
			h.qmp("nnn", "qom-get", `"path":"b","property":`, long)
			h.qmp("nnn", "kin-call", `"path":"b","method":`, long)
			h.qmp("nnn", "kin-watch", `"id":"w","path":"b","signal":`, long)
			h.qmp("nnn", "kin-describe-class", `"typename":`, long)
			h.qmp("nnn", "kin-module-unload", `"id":`, long)
			h.qmp("nnn", "kin-module-load", `"file":`, long)
			h.qmp("error", "object-del", `"id":`, long)
			h.qmp("error", "kin-plan", `"text":"eDogWw==","name":`, long)
		},
		"path": func(h *host) {
			h.qmp(accepted, "qom-set", setting("back"), `"value":"b"`)
			h.qmp(accepted, "qom-list", `"path":"/objects/b`, rep("/back", MiB/5-2), `"`)
			h.qmp("longer", "qom-list", `"path":"b`, rep("/back", 10*MiB), `"`)
		},
		"path from many starts": func(h *host) {
			for i := range 5000 {
				h.qmp(accepted, "object-add", fmt.Sprintf(`"qom-type":"box","id":"o%d","back":"/objects/b"`, i))
			}
			h.qmp(accepted, "qom-set", setting("back"), `"value":"b"`)
			h.qmp("ambiguous", "qom-list", `"path":"back`, rep("/back", 255), `"`)
			h.qmp("256 names", "qom-list", `"path":"back`, rep("/back", MiB/5-1), `"`)
		},
		"watches": func(h *host) {
			for i := range 1024 {
				h.qmp(accepted, "kin-watch", fmt.Sprintf(`"id":"%d","path":"/","subtree":true`, i))
			}
			h.qmp("1024 watches", "kin-watch", `"id":"more","path":"b"`)
			h.qmp(accepted, "qom-set", setting("text"), `"value":"`, rep("x", 30*MiB), `"`)
		},
		"pages": func(h *host) {
			h.qmp(accepted, "kin-search", `"limit":10000`)
			h.qmp("10000", "kin-search", `"limit":1000000000`)
			h.qmp(accepted, "qom-list-get", `"paths":[`, rep(`"b",`, 50_000), `"b"]`)
			h.qmp("properties", "qom-list-get", `"paths":[`, rep(`"b",`, 1_000_000), `"b"]`)
		},
		"reply": func(h *host) {
			h.qmp(accepted, "qom-set", setting("text"), `"value":"`, rep("x", 30*MiB), `"`)
			h.qmp("MiB", "qom-list-get", `"paths":[`, rep(`"b",`, 1000), `"b"]`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := start(t)
			try(h)
			h.qmp(accepted, "qom-list", `"path":"/"`)
		})
	}
}

func TestInspector(t *testing.T) {
	h := start(t)
	post := func(want, operation string, body io.Reader) {
		t.Helper()
		reply, err := http.Post("http://"+strings.Replace(h.web, "?", operation+"?", 1), "", body)
		must(t, err)
		defer reply.Body.Close()
		text, err := io.ReadAll(reply.Body)
		must(t, err)
		judge(t, want, reply.StatusCode != http.StatusOK, string(text))
	}
	post(accepted, "set", strings.NewReader("{"+setting("text")+`"text":"`+rep("x", 4*MiB-100)+`"}`))
	post("4 MiB", "set", strings.NewReader(rep(" ", 4*MiB+100*KiB)))
	post("deep", "search", strings.NewReader(nest(MiB)))
	post("2000", "rows", strings.NewReader(`{"open":[`+numbered(`"/%[1]d",`, 300_000)+`"/"]}`))

	address, _, _ := strings.Cut(h.web, "/")
	for want, request := range map[string]string{
		"431": "GET / HTTP/1.1\r\nHost: localhost\r\nX: " + rep("x", 80*KiB) + "\r\n\r\n",
		"422": "POST /search?token=" + token + " HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{", // and stalls
	} {
		conn, err := net.Dial("tcp", address)
		must(t, err)
		defer conn.Close()
		conn.SetDeadline(time.Now().Add(2 * time.Minute))
		io.WriteString(conn, request)
		if reply, err := io.ReadAll(conn); !strings.HasPrefix(string(reply), "HTTP/1.1 "+want) {
			t.Errorf("want %s; got %q, %v", want, reply, err)
		}
	}
}

func TestClientThatNeverReads(t *testing.T) {
	h := start(t)
	idle := connect(t)
	idle.qmp(accepted, "kin-watch", `"id":"w","path":"b"`)
	for i := range 20 {
		h.qmp(accepted, "qom-set", setting("text"), `"value":"`, fmt.Sprint(i), rep("x", 8*MiB), `"`)
	}
	for {
		line, err := idle.replies.ReadString('\n')
		if must(t, err); strings.Contains(line, "KIN_GAP") {
			break
		}
	}
}

func TestServerThatNeverStops(t *testing.T) {
	t.Chdir(t.TempDir())
	l, err := net.Listen("unix", "s")
	must(t, err)
	defer l.Close()
	go func() {
		if conn, err := l.Accept(); err == nil {
			defer conn.Close()
			io.Copy(conn, io.MultiReader(strings.NewReader(`{"QMP": "`), endless('x')))
		}
	}()
	run(t, "256 MiB", nil, "tree")
}

func TestCommandLine(t *testing.T) {
	start(t)
	run(t, accepted, strings.NewReader(rep("x", 8*MiB)), "set", "b", "text", "--stdin")
	run(t, "8M", endless('x'), "set", "b", "text", "--stdin")
	run(t, "128 MiB", nil, "module", "load", sparse(t, "over.wasm", 100_000*MiB))
	run(t, "WebAssembly", nil, "module", "load", sparse(t, "under.wasm", 128*MiB))
	run(t, "256 MiB", nil, "abi", "check", "over.wasm")
	run(t, accepted, nil, "encoding", rep("^", 510)+"i")
	run(t, "deep", nil, "encoding", rep("^", 100_000)+"i")
	run(t, "16 MiB", endless('i'), "encoding", "--jsonl")
}
