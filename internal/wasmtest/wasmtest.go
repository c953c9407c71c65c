// Package wasmtest builds modules for tests, with the go tool.
package wasmtest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Interpreted reports whether modules run many times slower here, for want of a compiler.
const Interpreted = runtime.GOARCH != "amd64" && runtime.GOARCH != "arm64"

// Raced reports whether the tests have the race detector.
func Raced() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

var (
	mu    sync.Mutex
	dir   string
	built = map[string]string{}
)

// Main runs the tests and removes what they built. TestMain calls it.
func Main(m *testing.M) {
	code := m.Run()
	os.RemoveAll(dir)
	os.Exit(code)
}

// Dir returns a private directory that lasts as long as the tests.
func Dir(t testing.TB) string {
	mu.Lock()
	defer mu.Unlock()
	if dir == "" {
		var err error
		if dir, err = os.MkdirTemp("", "kin-modules-"); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// CacheDir returns a compile cache for all the tests to share.
func CacheDir(t testing.TB) string { return filepath.Join(Dir(t), "cache") }

// Build returns the file of a module, which it builds on first use. The
// arguments are those of go build: any flags, then the package.
func Build(t testing.TB, args ...string) string {
	t.Helper()
	return buildOnce(t, ".wasm", BuildTo, args)
}

// BuildProgram is Build for a process module. It has the race detector if the tests have.
func BuildProgram(t testing.TB, args ...string) string {
	t.Helper()
	return buildOnce(t, "", BuildProgramTo, args)
}

func buildOnce(t testing.TB, suffix string, build func(string, ...string) error, args []string) string {
	t.Helper()
	dir, key := Dir(t), suffix+" "+strings.Join(args, " ")
	mu.Lock()
	defer mu.Unlock()
	if built[key] == "" {
		file := filepath.Join(dir, fmt.Sprint("module", len(built), suffix))
		if err := build(file, args...); err != nil {
			t.Fatal(err)
		}
		built[key] = file
	}
	return built[key]
}

// BuildTo is Build into a file of the caller's.
func BuildTo(file string, args ...string) error {
	return goBuild(file, append([]string{"-buildmode=c-shared"}, args...), "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0", "GOFLAGS=")
}

// BuildProgramTo is BuildProgram into a file of the caller's.
func BuildProgramTo(file string, args ...string) error {
	if Raced() {
		args = append([]string{"-race"}, args...)
	}
	return goBuild(file, args)
}

func goBuild(file string, args []string, env ...string) error {
	cmd := exec.Command("go", append([]string{"build", "-buildvcs=false", "-o", file}, args...)...)
	cmd.Env = append(os.Environ(), env...)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("go build %s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return nil
}
