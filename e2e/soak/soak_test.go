// Package soak does everything to a gateway at once, under the race detector,
// and checks that nothing is left over. To run it for longer:
//
//	go test -timeout 30m -v ./soak -soak 10m
package soak

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/cli"
	"github.com/kin/kin/config"
	"github.com/kin/kin/internal/wasmtest"
	"github.com/kin/kin/qmp"
	"github.com/kin/kin/wasm"
	"github.com/kin/kin/web"

	_ "github.com/kin/kin/examples/gateway/classes"
)

var (
	length  = flag.Duration("soak", 15*time.Second, "how long to keep up the load")
	modules = flag.String("modules", "", "`directory` of built modules; TestSoak sets it for its own run under the race detector")
)

var versions = [2]string{"shout.wasm", "whisper.wasm"}

func must(t *testing.T, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

func TestSoak(t *testing.T) {
	if *modules != "" {
		soak(t)
		return
	}
	dir := t.TempDir()
	t.Chdir("../..")
	must(t, wasmtest.BuildTo(filepath.Join(dir, versions[0]), "./examples/gateway/shout/wasm"))
	must(t, wasmtest.BuildTo(filepath.Join(dir, versions[1]), "./examples/gateway/shout/testdata/whisper"))
	// Fill the cache of machine code here, as compiling is very slow under the detector.
	loader := wasm.NewLoader(wasm.Options{CacheDir: filepath.Join(dir, "kin/modules")})
	for _, name := range versions {
		m, err := loader.Load(t.Context(), config.Module{File: filepath.Join(dir, name)})
		must(t, err)
		must(t, m.Unload())
	}
	cmd := exec.Command("go", "test", "-C", "e2e", "-race", "-count=1", "-v", "-timeout", (*length + 8*time.Minute).String(),
		"./soak", "-soak", length.String(), "-modules", dir)
	cmd.Stdout, cmd.Stderr = t.Output(), t.Output()
	must(t, cmd.Run())
}

// A gateway is a host in this process, with the addresses that it serves at.
type gateway struct {
	root                    *kin.Object
	socket, http, inspector string
}

const token = "soak"

func start(t *testing.T) *gateway {
	t.Setenv("XDG_CACHE_HOME", *modules)
	dir := t.TempDir()
	g, file := &gateway{socket: filepath.Join(dir, "s")}, filepath.Join(dir, "app.yaml")
	must(t, os.WriteFile(file, document(0), 0o600))
	ready, done := make(chan struct{}), make(chan error, 1)
	go func() {
		done <- cli.Run(t.Context(), []string{"run", file, "--qmp", "unix:" + g.socket, "--module-dir", *modules},
			cli.Ready(func(ctx context.Context, root *kin.Object, s *qmp.Server) error {
				defer close(ready)
				g.root = root
				inspector := web.New(s.Connect, web.Options{Token: token, Write: true})
				l, _, err := inspector.Listen("0")
				if err != nil {
					return err
				}
				go inspector.Serve(ctx, l)
				g.inspector = l.Addr().String()
				public, err := kin.Resolve(root, "/objects/public")
				if err == nil {
					g.http, err = kin.Get[string](public, "bound")
				}
				return err
			}))
	}()
	select {
	case <-ready:
	case err := <-done:
		t.Fatal(err)
	}
	t.Cleanup(func() { must(t, <-done) })
	return g
}

// load runs every activity for d, and each at least twice.
func (g *gateway) load(t *testing.T, d time.Duration) {
	end := time.Now().Add(d)
	var all sync.WaitGroup
	for _, a := range activities {
		all.Go(func() {
			n := 0
			// An even number of rounds leaves the same document and module.
			for ; !t.Failed() && (n < 2 || n%2 == 1 || time.Now().Before(end)); n++ {
				if err := a.round(g, t.Context(), n); err != nil {
					t.Errorf("%s, round %d: %v", a.name, n, err)
				}
				time.Sleep(a.pause)
			}
			t.Logf("%6d rounds of %s", n, a.name)
		})
	}
	all.Wait()
	if t.Failed() {
		t.FailNow()
	}
}

type usage struct{ heapKiB, machineCodeKiB, goroutines, descriptors, objects int }

func measure(t *testing.T) (u usage) {
	runtime.GC()
	runtime.GC() // for pools and finalizers
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	descriptors, err := os.ReadDir("/proc/self/fd")
	must(t, err)
	u = usage{heapKiB: int(stats.HeapAlloc >> 10), goroutines: runtime.NumGoroutine(), descriptors: len(descriptors)}
	mappings, err := os.ReadFile("/proc/self/maps")
	must(t, err)
	for line := range strings.Lines(string(mappings)) {
		var from, to int
		var rights string
		if fmt.Sscanf(line, "%x-%x %s", &from, &to, &rights); strings.Contains(rights, "x") {
			u.machineCodeKiB += (to - from) >> 10
		}
	}
	for _, c := range kin.Classes() {
		u.objects += c.Instances()
	}
	return u
}

// atRest returns the usage once the counts have stayed the same for a second.
func atRest(t *testing.T) usage {
	last := measure(t)
	for same := 0; same < 5; same++ {
		time.Sleep(200 * time.Millisecond)
		now := measure(t)
		if last.heapKiB = now.heapKiB; now != last {
			last, same = now, 0
		}
	}
	return last
}

// The heap may differ by the inspector's journal and a guest's growth. A module
// that stayed would be several times as much.
const heapSlackKiB = 6 << 10

func (u usage) exceeds(v usage) bool {
	return u.heapKiB > v.heapKiB+heapSlackKiB || u.machineCodeKiB > v.machineCodeKiB ||
		u.goroutines > v.goroutines || u.descriptors > v.descriptors || u.objects > v.objects
}

func soak(t *testing.T) {
	g := start(t)
	g.load(t, *length/5)
	before := atRest(t)
	g.load(t, *length*4/5)
	after := atRest(t)
	for limit := time.Now().Add(30 * time.Second); after.exceeds(before) && time.Now().Before(limit); {
		after = atRest(t)
	}
	t.Logf("before %+v", before)
	t.Logf("after  %+v", after)
	if after.exceeds(before) {
		t.Error("usage grew")
		pprof.Lookup("goroutine").WriteTo(t.Output(), 1)
	}
}
