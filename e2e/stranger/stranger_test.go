// Package stranger uses kin from outside its checkout, as the README says to.
// Nothing here reaches the network: other modules come from the module cache.
package stranger

import (
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kin/kin/internal/hosttest"
)

const module = "github.com/kin/kin"

func must(t *testing.T, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

// sh runs a script in dir and returns its standard output.
func sh(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("bash", "-euc", script)
	var diagnostics strings.Builder
	cmd.Dir, cmd.Stderr = dir, &diagnostics
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", script, err, out, &diagnostics)
	}
	return strings.TrimSpace(string(out))
}

// newcomer gives the test a user who has Go, git, and in the directory returned
// a repository "kin" with the working tree's files.
func newcomer(t *testing.T) (home string) {
	home = t.TempDir()
	cache := sh(t, "../..", "go mod download && go env GOMODCACHE")
	goroot := sh(t, "../..", "go env GOROOT")
	must(t, fs.WalkDir(os.DirFS("../.."), ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case name == ".git" && d.IsDir():
			return fs.SkipDir
		case d.IsDir():
			return os.Mkdir(filepath.Join(home, "kin", name), 0o700)
		case name == ".git" || !d.Type().IsRegular():
			return nil
		}
		data, err := os.ReadFile(filepath.Join("../..", name))
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(home, "kin", name), data, 0o600)
	}))
	for name, value := range map[string]string{
		"GOCACHE": sh(t, ".", "go env GOCACHE"), "XDG_CACHE_HOME": filepath.Join(home, "cache"),
		"PATH":  filepath.Join(goroot, "bin") + ":" + os.Getenv("PATH"),
		"GOENV": filepath.Join(home, "goenv"), "GOTOOLCHAIN": "local", "GOWORK": "off", "CGO_ENABLED": "0",
		"GOMODCACHE": filepath.Join(home, "mod"), "GOBIN": filepath.Join(home, "bin"),
		"GOPROXY": "file://" + filepath.Join(cache, "cache/download"), "GOSUMDB": "off",
		"GOPRIVATE": "", "GONOPROXY": "",
		"GOFLAGS":           "-modcacherw -trimpath", // so that the build cache serves any directory
		"GIT_CONFIG_GLOBAL": filepath.Join(home, "gitconfig"), "GIT_ALLOW_PROTOCOL": "file",
	} {
		t.Setenv(name, value)
	}
	sh(t, filepath.Join(home, "kin"), `git init -q -b main && git add -A && git -c user.name=test -c user.email=test@example.com commit -qm kin`)
	return home
}

// redirectGit makes the go command fetch kin from the repository in the current directory.
const redirectGit = `git config --global url."file://$PWD".insteadOf https://` + module + `
export GOPRIVATE=` + module + "\n"

func TestFromACheckout(t *testing.T) {
	home := newcomer(t)
	sh(t, filepath.Join(home, "kin"), "go install ./cmd/kin")
	_, depending := readmeBlocks(t)
	buildAndRun(t, home, depending[0])
}

func TestFromGit(t *testing.T) {
	home := newcomer(t)
	sh(t, filepath.Join(home, "kin"), redirectGit+"go install "+module+"/cmd/kin@latest")
	t.Setenv("GOPRIVATE", module)
	buildAndRun(t, home, "go get "+module+"@latest")
}

func TestFromAProxy(t *testing.T) {
	home := newcomer(t)
	// The go command makes the zip, in another module cache, as a public proxy would.
	var made struct{ Version, Info, GoMod, Zip string }
	must(t, json.Unmarshal([]byte(sh(t, filepath.Join(home, "kin"),
		redirectGit+"cd .. && GOMODCACHE=$PWD/origin go mod download -json "+module+"@latest")), &made))
	proxy := filepath.Join(home, "proxy")
	versions := filepath.Join(proxy, module, "@v")
	must(t, os.MkdirAll(versions, 0o700))
	for _, file := range []string{made.Info, made.GoMod, made.Zip} {
		must(t, os.Rename(file, filepath.Join(versions, filepath.Base(file))))
	}
	sh(t, versions, "touch list && cp *.info ../@latest")
	sh(t, home, "rm -rf kin origin gitconfig")

	t.Setenv("GOPROXY", "file://"+proxy+","+os.Getenv("GOPROXY"))
	sh(t, home, "go install "+module+"/cmd/kin@latest")
	buildAndRun(t, home, "go get "+module+"@latest")
}

// buildAndRun makes a module of testdata/app, and drives it with the installed kin.
func buildAndRun(t *testing.T, home, depend string) {
	dir := filepath.Join(home, "app")
	must(t, os.CopyFS(dir, os.DirFS("testdata/app")))
	sh(t, dir, "go mod init example.com/app\n"+depend+`
		go mod tidy
		go build
		GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -o modules/pirate.wasm ./pirate`)
	socket := hosttest.Kin(t, filepath.Join(dir, "app"), filepath.Join(dir, "app.yaml"), "--module-dir", filepath.Join(dir, "modules"))
	t.Setenv("KIN_CONNECT", "unix:"+socket)
	t.Setenv("KIN_TIMEOUT", "1m")
	t.Setenv("PATH", os.Getenv("GOBIN")+":"+os.Getenv("PATH"))
	for _, step := range []struct{ command, want string }{
		{"./app check pirate.yaml", "pirate.yaml: ok"},
		{"kin call desk welcome Ada", "hello, Ada"},
		{"kin apply pirate.yaml", "applied"},
		{"kin call desk welcome Ada", "ahoy, Ada, arr"},
		{"kin set desk/greeter word avast && kin module upgrade pirate.wasm && kin call desk welcome Ada", "avast, Ada, arr"},
		{"kin dump > now.yaml && kin plan now.yaml", "no changes"},
		{"kin unset desk/greeter word && kin apply app.yaml && kin call desk welcome Ada", "hello, Ada"},
		{"kin module list | grep pirate || echo unloaded", "unloaded"},
	} {
		if got := sh(t, dir, step.command); !strings.Contains(got, step.want) {
			t.Errorf("%s: got %q, want %q in it", step.command, got, step.want)
		}
	}
}
