// Package released_test opens the files that earlier releases have stored.
package released_test

import (
	"bytes"
	"compress/bzip2"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/kin/kin/inspect"
	"github.com/kin/kin/internal/hosttest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func decode[T any](t *testing.T, data []byte) (v T) {
	t.Helper()
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	must(t, d.Decode(&v))
	return v
}

func run(t *testing.T, program string, args ...string) []byte {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", args, err, out)
	}
	return out
}

// install puts the gateway's files in a new folder. Dumps name files by absolute paths, so those move too.
func install(t *testing.T) (dir string) {
	dir = t.TempDir()
	for _, name := range []string{"gateway.yaml", "dump.yaml", "dump.json", "motto.txt"} {
		text := bytes.ReplaceAll(read(t, "testdata/first/"+name), []byte("/tmp/gateway"), []byte(dir))
		must(t, os.WriteFile(filepath.Join(dir, name), text, 0o600))
	}
	module, err := io.ReadAll(bzip2.NewReader(bytes.NewReader(read(t, "../modules/testdata/shout-v1.wasm.bz2"))))
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "shout.wasm"), module, 0o600))
	return dir
}

// An object is what "tree --values --json" prints of one.
type object struct {
	Path       string
	Properties map[string]any
	Children   []object
}

// compare allows for properties that are new.
func compare(t *testing.T, got, want object) {
	t.Helper()
	if got.Path != want.Path || len(got.Children) != len(want.Children) {
		t.Fatalf("%s has %d children, want %s with %d", got.Path, len(got.Children), want.Path, len(want.Children))
	}
	for name, value := range want.Properties {
		if name != "bound" && !reflect.DeepEqual(got.Properties[name], value) { // the system picks the port
			t.Errorf("%s of %s is %#v, want %#v", name, want.Path, got.Properties[name], value)
		}
	}
	for i := range want.Children {
		compare(t, got.Children[i], want.Children[i])
	}
}

func TestDocumentsAndDumps(t *testing.T) {
	gateway, dir := hosttest.Build(t, "examples/gateway"), install(t)
	t.Setenv("RATE", "100")
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	for _, name := range []string{"gateway.yaml", "dump.yaml", "dump.json"} {
		t.Run(name, func(t *testing.T) {
			connect := "--connect=unix:" + hosttest.Kin(t, gateway, filepath.Join(dir, name))
			tree := decode[object](t, run(t, gateway, "tree", "--values", "--json", connect))
			compare(t, tree, decode[object](t, read(t, "testdata/first/tree.json")))

			dump := run(t, gateway, "dump", "--json", connect)
			if !reflect.DeepEqual(decode[any](t, dump), decode[any](t, read(t, filepath.Join(dir, "dump.json")))) {
				t.Errorf("it dumps\n%s", dump)
			}
		})
	}
}

func TestABISnapshots(t *testing.T) {
	for _, name := range []string{"gateway", "board"} {
		file := read(t, "testdata/first/"+name+".abi.json")
		abi, err := inspect.ReadABI(bytes.NewReader(file))
		must(t, err)
		var again bytes.Buffer
		must(t, abi.Write(&again))
		if !reflect.DeepEqual(decode[any](t, again.Bytes()), decode[any](t, file)) {
			t.Errorf("the snapshot of the %s was read as\n%s", name, &again)
		}
	}
	out := run(t, hosttest.Build(t, "examples/gateway"), "abi", "check", "--json", "testdata/first/gateway.abi.json")
	if strings.TrimSpace(string(out)) != "[]" {
		t.Errorf("the gateway has breaks: %s", out)
	}
}
