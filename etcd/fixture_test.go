package etcd_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/cli"
	"github.com/kin/kin/etcd"
	"github.com/kin/kin/source"
)

type note struct {
	kin.Object
	Text  kin.Var[string] `kin:"text"`
	Token kin.Var[string] `kin:"token,secret"`
}

// TestMain makes the test binary a host program when it is asked to be.
func TestMain(m *testing.M) {
	if os.Getenv("BE_A_HOST") != "" {
		kin.Define("note", func(c *kin.Def[note]) { c.UserCreatable() })
		cli.Main(cli.Source("etcd", etcd.Open))
	}
	os.Exit(m.Run())
}

// A world is an etcd server, and the folder in which it and its clients run.
type world struct {
	*testing.T
	dir, address string
	flags        []string // of the server
	server       *process
	env          []string // of all programs but the server
}

const prefix = "/apps/notes"

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{T: t, dir: t.TempDir()}
	w.address = w.freeAddress()
	return w
}

func (w *world) url() string { return "etcd://" + w.address + prefix }

func (w *world) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) freeAddress() string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	w.check(err)
	defer l.Close()
	return l.Addr().String()
}

// await waits until got returns something that contains want.
func (w *world) await(want string, got func() string) {
	w.Helper()
	for deadline := time.Now().Add(90 * time.Second); ; time.Sleep(100 * time.Millisecond) {
		text := got()
		if strings.Contains(text, want) {
			return
		}
		if time.Now().After(deadline) {
			w.Fatalf("gave up waiting for\n%s\nin\n%s", want, text)
		}
	}
}

func (w *world) contains(got, want string) {
	w.Helper()
	if !strings.Contains(got, want) {
		w.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func (w *world) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	if program == "kin" {
		program, _ = os.Executable()
	}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = w.dir
	cmd.Env = append([]string{"BE_A_HOST=1", "KIN_TIMEOUT=1m", "GORACE=atexit_sleep_ms=0", "HOME=" + w.dir}, w.env...)
	return cmd
}

// run returns all that a program prints, and then its exit code unless that is 0.
func (w *world) run(program string, args ...string) string {
	ctx, cancel := context.WithTimeout(w.Context(), time.Minute)
	defer cancel()
	out, err := w.command(ctx, program, args...).CombinedOutput()
	if err != nil {
		return fmt.Sprint(string(out), err)
	}
	return string(out)
}

func (w *world) ctl(args ...string) string {
	return w.run("etcdctl", append([]string{"--endpoints", w.address}, args...)...)
}

// revision returns the store's revision from the reply to a command.
func (w *world) revision(args ...string) int64 {
	w.Helper()
	var reply struct{ Header struct{ Revision int64 } }
	out := w.ctl(append([]string{"-w", "json"}, args...)...)
	if json.Unmarshal([]byte(out), &reply) != nil {
		w.Fatal(out)
	}
	return reply.Header.Revision
}

// put sets a key under the prefix to a document with these objects, and returns its revision.
func (w *world) put(name, objects string) int64 {
	w.Helper()
	return w.revision("put", prefix+"/"+name, "{kin: 1, objects: {"+objects+"}}")
}

type process struct {
	*exec.Cmd
	logFile string
	done    chan struct{}
}

// spawn starts a program, which is killed when the test ends.
func (w *world) spawn(program string, args ...string) *process {
	log, err := os.CreateTemp(w.dir, "log")
	w.check(err)
	defer log.Close()
	p := &process{w.command(w.Context(), program, args...), log.Name(), make(chan struct{})}
	p.Stdout, p.Stderr = log, log
	w.check(p.Start())
	go func() {
		p.Wait()
		close(p.done)
	}()
	w.Cleanup(func() {
		<-p.done
		if w.Failed() && program != "etcd" {
			w.Logf("%v:\n%s", args, p.log())
		}
	})
	return p
}

func (p *process) log() string {
	text, _ := os.ReadFile(p.logFile)
	return string(text)
}

// end signals a process, and returns its exit code.
func (w *world) end(p *process, signal syscall.Signal) int {
	w.Helper()
	w.check(p.Process.Signal(signal))
	select {
	case <-p.done:
	case <-time.After(time.Minute):
		w.Fatal(p.Args, "does not exit")
	}
	return p.ProcessState.ExitCode()
}

// startEtcd starts the server on its old data, if it has any.
func (w *world) startEtcd() {
	w.Helper()
	url := "http://" + w.address
	if w.flags != nil {
		url = "https://" + w.address
	}
	w.server = w.spawn("etcd", append([]string{"--data-dir", "data", "--listen-peer-urls", "http://" + w.freeAddress(),
		"--listen-client-urls", url, "--advertise-client-urls", url}, w.flags...)...)
	w.await("is healthy", func() string { return w.ctl("endpoint", "health") + w.server.log() })
}

// host starts a host, and waits until it serves.
func (w *world) host(name string, flags ...string) *process {
	w.Helper()
	p := w.spawn("kin", append([]string{"run", w.url(), "--name", name, "--qmp", "unix:" + name}, flags...)...)
	w.await("serving QMP", p.log)
	return p
}

func (w *world) text(host, object string) string {
	return w.run("kin", "get", "--connect", "unix:"+host, object, "text")
}

// awaitFleet waits until the fleet is the hosts whose names are the letters of
// names, each running one revision and having refused another, or 0.
func (w *world) awaitFleet(names string, revision, refused int64) (hosts []source.Host) {
	w.Helper()
	want := ""
	for _, name := range names {
		want += fmt.Sprintf("%c %d %d; ", name, revision, refused)
	}
	w.await("["+want+"]", func() string {
		out, got := w.run("kin", "fleet", w.url(), "--json"), ""
		hosts = nil
		if json.Unmarshal([]byte(out), &hosts) != nil {
			return out
		}
		for _, h := range hosts {
			got += fmt.Sprintf("%s %d %d; ", h.Name, h.Revision, h.Refused)
		}
		return "[" + got + "]"
	})
	return hosts
}

func (w *world) write(name, text string) {
	name = filepath.Join(w.dir, name)
	w.check(os.MkdirAll(filepath.Dir(name), 0o700))
	w.check(os.WriteFile(name, []byte(text), 0o600))
}
