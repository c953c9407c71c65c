package main

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func goTool(t *testing.T, args ...string) string {
	t.Helper()
	cmd := exec.Command("go", args...)
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v", cmd, err)
	}
	return string(out)
}

func TestUnusedMethodIsRemoved(t *testing.T) {
	// The tag adds a call of MethodByName, which shows that this test can fail.
	for tag, kept := range map[string]bool{"": false, "byname": true} {
		program := filepath.Join(t.TempDir(), "host")
		goTool(t, "build", "-tags", tag, "-o", program, ".")
		symbols := goTool(t, "tool", "nm", program)
		if !strings.Contains(symbols, "main.(*Probe).Used") {
			t.Fatalf("with tags %q, the method that is used is missing", tag)
		}
		if got := strings.Contains(symbols, "main.(*Probe).Unused"); got != kept {
			t.Errorf("with tags %q, the unused method is kept: %v; build with -ldflags=-dumpdep and look for ReflectMethod", tag, got)
		}
	}
}

func TestHostImportsEveryPackage(t *testing.T) {
	const module = "github.com/kin/kin"
	imported := strings.Fields(goTool(t, "list", "-deps", "."))
	libraries := goTool(t, "-C", "../..", "list", "-f", `{{if ne .Name "main"}}{{.ImportPath}}{{end}}`, "./...")
	for _, pkg := range strings.Fields(libraries) {
		public := !strings.Contains(pkg, "/internal/") && !strings.Contains(pkg, "/examples/")
		if public && pkg != module+"/wasm/guest" && !slices.Contains(imported, pkg) { // guests are not hosts
			t.Errorf("the host does not import %s", pkg)
		}
	}
}
