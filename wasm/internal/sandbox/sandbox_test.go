package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kin/kin/internal/boundary"
	"github.com/kin/kin/internal/boundary/wire"
	"github.com/kin/kin/internal/wasmtest"
	"github.com/kin/kin/wasm/internal/gate"
)

func TestMain(m *testing.M) { wasmtest.Main(m) }

type fixture struct {
	*Instance
	log bytes.Buffer
}

// start runs the test guest, with a host that sends each request back in.
func start(t *testing.T) *fixture {
	t.Helper()
	binary, err := os.ReadFile(wasmtest.Build(t, "./testdata/guest"))
	if err != nil {
		t.Fatal(err)
	}
	f := new(fixture)
	f.Instance, err = Start(t.Context(), binary, Config{
		Name: "test", SHA256: strings.Repeat("0", 64), CacheDir: wasmtest.CacheDir(t), Memory: 32 << 20, Timeout: time.Minute,
		Log: slog.New(slog.NewTextHandler(&f.log, nil)), Host: f,
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(f.Close)
	return f
}

func (f *fixture) Stopped(error) {}

func (f *fixture) Serve(c boundary.Call, request []byte) (reply []byte) {
	request = bytes.Clone(request)
	c.Out(func(ctx context.Context) {
		var err error
		if reply, err = f.Call(ctx, request); err != nil {
			reply = []byte(err.Error())
		}
	})
	return reply
}

func (f *fixture) Call(ctx context.Context, request []byte) ([]byte, error) {
	turn, err := f.Begin(ctx)
	if err != nil {
		return nil, err
	}
	defer turn.End()
	reply, err := turn.Exchange(wire.Message{Buf: request}, boundary.Limited)
	return bytes.Clone(reply), err
}

func (f *fixture) want(t *testing.T, request, want string) {
	t.Helper()
	if got, err := f.Call(t.Context(), []byte(request)); err != nil || string(got) != want {
		t.Errorf("%.20s: got %.80q, %v; want %.80q", request, got, err, want)
	}
}

func TestCalls(t *testing.T) {
	f := start(t)
	long := strings.Repeat("long", 50_000)
	f.want(t, "hhe"+long, long)
	f.want(t, strings.Repeat("h", gate.MaxDepth)+"edeep", gate.ErrDepth.Error())
	f.want(t, "o", "closed")
	f.want(t, "wnoise", "noise")
	if !strings.Contains(f.log.String(), "text=noise") {
		t.Errorf("log: %s", &f.log)
	}
	before := time.Now().Truncate(time.Second)
	reply, _ := f.Call(t.Context(), []byte("t"))
	if now, err := time.Parse(time.RFC3339, string(reply)); err != nil || now.Before(before) {
		t.Errorf("the guest's clock says %s", reply)
	}

	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			for j := range 20 {
				f.want(t, fmt.Sprint("hhe", i, j), fmt.Sprint(i, j))
			}
		})
	}
	wg.Wait()

	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := f.Call(ctx, []byte("c")); err != nil {
		t.Errorf("a cancelled call: %v", err)
	}
	depth := "20000"
	if wasmtest.Interpreted {
		depth = "1000" // the interpreter allows 2,000 frames
	}
	for range 3 {
		f.want(t, "s"+depth, depth)
		f.want(t, "hhs"+depth, depth)
	}
	f.want(t, "estill here", "still here")
}

func TestCrashes(t *testing.T) {
	tooDeep := "out of memory for its call stack"
	if wasmtest.Interpreted {
		tooDeep = "stack overflow"
	}
	for request, want := range map[string]string{
		"l":       "time limit of 50ms",
		"r":       "time limit of 50ms",
		"s200000": tooDeep,
		"z":       "time limit of 50ms",
		"m":       "out of memory (the limit is 32 MiB)",
		"poops":   "panic: oops",
		"hhpdeep": "panic: deep",
		"x":       "exited with status 3",
	} {
		t.Run(request, func(t *testing.T) {
			f := start(t)
			if strings.Contains(want, "time limit") {
				f.cfg.Timeout = 50 * time.Millisecond
			}
			for _, request := range []string{request, "eafterwards"} {
				if _, err := f.Call(t.Context(), []byte(request)); !errors.Is(err, boundary.ErrFailed) || !strings.Contains(err.Error(), want) {
					t.Errorf("%s: %v; want %q", request, err, want)
				}
			}
		})
	}
}

func TestSpinningGuestLetsTheHostCollectAndClose(t *testing.T) {
	f := start(t)
	done := make(chan error)
	go func() { _, err := f.Call(t.Context(), []byte("l")); done <- err }()
	for range 5 {
		time.Sleep(time.Millisecond)
		runtime.GC()
	}
	f.Close()
	if err := <-done; !errors.Is(err, boundary.ErrClosed) {
		t.Errorf("got %v", err)
	}
}

func TestTruncatedCacheEntry(t *testing.T) {
	start(t)
	files, _ := filepath.Glob(filepath.Join(wasmtest.CacheDir(t), "*", "*", "*"))
	if wasmtest.Interpreted {
		t.Skip("the interpreter caches nothing")
	}
	if err := os.Truncate(files[0], 1000); err != nil {
		t.Fatal(err)
	}
	start(t).want(t, "eok", "ok")
	if info, err := os.Stat(files[0]); err != nil || info.Size() <= 1000 {
		t.Errorf("the entry was not rebuilt: %v", err)
	}
}

func TestCacheIsPrivateAndBounded(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "cache")
	for i := range maxEntries + 5 {
		if _, err := cacheEntry(dir, fmt.Sprintf("%064x", i)); err != nil {
			t.Fatal(err)
		}
	}
	if entries, _ := os.ReadDir(dir); len(entries) != maxEntries {
		t.Errorf("%d entries", len(entries))
	}
	if err := os.Chmod(dir, 0o777); err != nil {
		t.Fatal(err)
	}
	if _, err := cacheEntry(dir, "0"); err == nil && runtime.GOOS != "windows" {
		t.Error("used a directory that others can write")
	}
}
