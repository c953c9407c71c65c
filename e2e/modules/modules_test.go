//go:build linux

// Package modules loads, upgrades and kills the example modules in the example hosts.
package modules

import (
	"compress/bzip2"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
	"github.com/kin/kin/examples/gateway/filter"
	"github.com/kin/kin/internal/hosttest"
	"github.com/kin/kin/internal/wasmtest"
	"github.com/kin/kin/wasm"
)

func TestMain(m *testing.M) { wasmtest.Main(m) }

const (
	shout   = "./examples/gateway/shout/wasm"
	whisper = "./examples/gateway/shout/testdata/whisper"
)

func must(t *testing.T, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

// A gateway is a running one, with the two builds of the module in its directory.
type gateway struct {
	*testing.T
	program, socket, url string
}

// startGateway runs the document of docs/modules.md.
func startGateway(t *testing.T) *gateway {
	g := &gateway{T: t, program: hosttest.Build(t, "examples/gateway")}
	dir := t.TempDir()
	modules, file := filepath.Join(dir, "modules"), filepath.Join(dir, "app.yaml")
	t.Chdir("../..")
	must(t, wasmtest.BuildTo(filepath.Join(modules, "shout.wasm"), shout))
	must(t, wasmtest.BuildTo(filepath.Join(modules, "next.wasm"), whisper))
	page, err := os.ReadFile("docs/modules.md")
	must(t, err)
	document := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindSubmatch(page)[1]
	must(t, os.WriteFile(file, []byte(strings.ReplaceAll(string(document), ":8080", ":0")), 0o600))
	t.Setenv("XDG_CACHE_HOME", wasmtest.CacheDir(t))
	g.socket = hosttest.Kin(t, g.program, file, "--module-dir", modules)
	g.url = "http://" + strings.Trim(g.must("get", "public", "bound"), "\"\n")
	return g
}

func (g *gateway) run(args ...string) (string, error) {
	out, err := exec.Command(g.program, append(args, "--timeout=2m", "--connect", "unix:"+g.socket)...).CombinedOutput()
	return string(out), err
}

func (g *gateway) must(args ...string) string {
	g.Helper()
	out, err := g.run(args...)
	if err != nil {
		g.Fatalf("%v: %v\n%s", args, err, out)
	}
	return out
}

func (g *gateway) get() string {
	r, err := http.Get(g.url)
	if err != nil {
		return err.Error()
	}
	defer r.Body.Close()
	body, err := io.ReadAll(r.Body)
	return fmt.Sprint(r.StatusCode, " ", string(body), " ", err)
}

const loud, quiet = "200 HELLO! <nil>", "200 hello! <nil>"

func TestUpgradesUnderLoad(t *testing.T) {
	g := startGateway(t)
	ctx, stop := context.WithTimeout(t.Context(), 10*time.Minute)
	var clients sync.WaitGroup
	var served atomic.Int64
	for range 2 {
		clients.Go(func() {
			for ; ctx.Err() == nil; served.Add(1) {
				if got := g.get(); got != loud && got != quiet {
					t.Errorf("a request got %s", got)
					return
				}
			}
		})
	}
	defer clients.Wait()
	defer stop()
	for i := range 100 {
		g.must("module", "upgrade", []string{"next.wasm", "shout.wasm"}[i%2])
		if got, want := g.get(), []string{quiet, loud}[i%2]; got != want {
			t.Fatalf("after upgrade %d: got %s, want %s", i+1, got, want)
		}
	}
	t.Logf("%d requests", served.Load())
	if list := g.must("module", "list"); strings.Count(list, "\n  file") != 1 {
		t.Errorf("old versions are left:\n%s", list)
	}
}

func TestBrokenUpgradeLeavesTheOldServing(t *testing.T) {
	g := startGateway(t)
	g.must("set", "loud", "suffix", "!!!")
	if out, err := g.run("module", "upgrade", "next.wasm"); err == nil || !strings.Contains(out, "too loud for this version") {
		t.Errorf("upgrade: %v\n%s", err, out)
	}
	if out, err := g.run("module", "unload", "shout"); err == nil || !strings.Contains(out, "/objects/loud (shout)") {
		t.Errorf("unload: %v\n%s", err, out)
	}
	if got := g.get(); got != "200 HELLO!!! <nil>" {
		t.Errorf("got %s", got)
	}
	if list := g.must("module", "list"); strings.Contains(list, "2.0.0") {
		t.Errorf("the new version is left:\n%s", list)
	}
}

type usage struct{ residentMiB, goroutines, descriptors int }

func measure(t *testing.T) usage {
	for range 3 { // machine code is unmapped by finalizers
		debug.FreeOSMemory()
		time.Sleep(20 * time.Millisecond)
	}
	statm, err := os.ReadFile("/proc/self/statm")
	must(t, err)
	pages, err := strconv.Atoi(strings.Fields(string(statm))[1])
	must(t, err)
	descriptors, err := os.ReadDir("/proc/self/fd")
	must(t, err)
	return usage{pages * os.Getpagesize() >> 20, runtime.NumGoroutine(), len(descriptors)}
}

func TestLoadCyclesLeaveNothing(t *testing.T) {
	t.Chdir("../..")
	t.Run("sandbox", func(t *testing.T) { loadCycles(t, config.Module{File: wasmtest.Build(t, shout)}) })
	t.Run("process", func(t *testing.T) { loadCycles(t, config.Module{Exec: wasmtest.BuildProgram(t, shout)}) })
}

// cycle loads the example module, uses it, and unloads it.
func cycle(t *testing.T, loader *wasm.Loader, spec config.Module) {
	m, err := loader.Load(t.Context(), spec)
	must(t, err)
	o, err := kin.NewByName("shout")
	must(t, err)
	must(t, kin.Realize(t.Context(), o))
	must(t, kin.Set(o, "suffix", "!"))
	f, _ := kin.As[*filter.Filter](o)
	r, err := filter.OnResponse.Send(t.Context(), f, filter.Response{Body: []byte("hi")})
	if shouted, _ := kin.Get[uint64](o, "shouted"); string(r.Body) != "HI!" || shouted != 1 {
		t.Fatalf("got %q, %v and a count of %d", r.Body, err, shouted)
	}
	must(t, kin.Close(t.Context(), o))
	must(t, m.Unload())
}

// The file is the example module as the first release built it, with -trimpath -ldflags='-s -w'.
func TestFirstReleasesFileLoads(t *testing.T) {
	packed, err := os.Open("testdata/shout-v1.wasm.bz2")
	must(t, err)
	defer packed.Close()
	binary, err := io.ReadAll(bzip2.NewReader(packed))
	must(t, err)
	file := filepath.Join(t.TempDir(), "shout.wasm")
	must(t, os.WriteFile(file, binary, 0o600))
	cycle(t, wasm.NewLoader(wasm.Options{NoCache: true}), config.Module{File: file})
}

func loadCycles(t *testing.T, spec config.Module) {
	loader := wasm.NewLoader(wasm.Options{CacheDir: wasmtest.CacheDir(t)})
	cycles := func(n int) usage {
		for range n {
			cycle(t, loader, spec)
		}
		return measure(t)
	}
	before, after := cycles(5), cycles(200)
	t.Logf("before %+v, after %+v", before, after)
	// One module that stayed would be over 30 MiB.
	if after.residentMiB > before.residentMiB+16 || after.goroutines > before.goroutines || after.descriptors > before.descriptors {
		t.Error("usage grew")
	}
	if _, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); err != syscall.ECHILD {
		t.Errorf("a child process is left: %v", err)
	}
}
