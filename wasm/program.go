package wasm

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"sync"

	"github.com/kin/kin/config"
	"github.com/kin/kin/internal/boundary"
	"github.com/kin/kin/internal/boundary/process"
	"github.com/kin/kin/internal/trial"
)

// A program is the source of a process module. It stays open, so that it can be
// started again after a newer build has taken its path.
type program struct {
	opened
	digest func() string // "" if it cannot be read
}

func newProgram(o opened, err error) (*program, error) {
	if err == nil {
		o.path, err = absolute(o.path) // the host may change its directory
	}
	if err != nil {
		return nil, err
	}
	p := &program{opened: o}
	p.digest = sync.OnceValue(p.hash)
	go p.digest() // beside the start, which takes less time
	return p, nil
}

// absolute leaves ".." to the system, as it may follow a link.
func absolute(path string) (string, error) {
	if filepath.IsAbs(path) {
		return path, nil
	}
	dir, err := os.Getwd()
	return config.Module{Dir: dir, Exec: path}.Path(), err
}

func (p *program) hash() string {
	h := sha256.New()
	if _, err := io.Copy(h, io.NewSectionReader(p.File, 0, math.MaxInt64)); err != nil {
		return ""
	}
	return hex.EncodeToString(h.Sum(nil))
}

func (p *program) path() string { return p.opened.path }
func (p *program) sum() string  { return p.digest() }
func (p *program) close()       { p.Close() }

func (p *program) start(ctx context.Context, m *module, h boundary.Host) (boundary.Transport, error) {
	var magic [4]byte
	if _, err := p.ReadAt(magic[:], 0); err == nil && bytes.Equal(magic[:], []byte("\x00asm")) {
		return nil, errors.New("it is a WebAssembly file, which is loaded with file and not exec")
	}
	path, err := p.locate()
	if err != nil {
		return nil, err
	}
	return process.Start(ctx, process.Config{
		Path: path, Name: p.path(), Args: m.spec.Args, Env: m.spec.Env, Timeout: m.spec.Timeout, Log: m.log, Host: h,
	})
}

// locate returns a path that leads to the content that was opened.
func (p *program) locate() (string, error) {
	changed := errors.New("the program has changed since it was loaded; upgrade the module to run the new one")
	if now, err := p.Stat(); err != nil || !now.ModTime().Equal(p.info.ModTime()) && p.hash() != p.sum() {
		return "", changed
	}
	if now, err := os.Stat(p.path()); err == nil && os.SameFile(now, p.info) {
		return p.path(), nil
	}
	if runtime.GOOS != "linux" {
		return "", changed
	}
	return "/proc/" + strconv.Itoa(os.Getpid()) + "/fd/" + strconv.Itoa(int(p.Fd())), nil
}

// A programKey is a module's id and the cleaned path of its program.
type programKey struct{ id, path string }

// openProgram opens the program that spec names, if the caller may start it. A
// caller who may not can still leave the running version, which may be nil, as
// it is: then there is neither program nor error.
func (l *Loader) openProgram(ctx context.Context, spec config.Module, running *module) (*program, error) {
	path, err := absolute(spec.Path())
	if err != nil {
		return nil, err
	}
	key, checking := programKey{spec.ID, filepath.Clean(path)}, trial.Of(ctx) != nil
	if !spec.Remote && !checking {
		l.mu.Lock()
		l.ownPrograms[key] = path
		l.mu.Unlock()
		return newProgram(openAnywhere(spec.Path()))
	}
	var given config.Module
	if running != nil {
		given = running.spec
	}
	if spec.Remote && !spec.Restored && !sameInvocation(spec, given) {
		return nil, fmt.Errorf("%w: remote callers cannot set or change a module's args or env", fs.ErrPermission)
	}
	name, who := "", "check and plan start"
	if spec.Remote {
		name, who = spec.Exec, "remote callers can start"
	}
	if running != nil && running.runs(spec, path) && !l.mayExec(path) {
		if !spec.Remote && running.outdated() {
			return nil, fmt.Errorf("%w: %s has changed, and %s programs only from an --exec-dir", fs.ErrPermission, path, who)
		}
		return nil, nil
	}
	l.mu.Lock()
	own := l.ownPrograms[key]
	l.mu.Unlock()
	if spec.Restored && own != "" && !checking { // the revision had left the host's program running
		return newProgram(openAnywhere(own))
	}
	if len(l.opts.ExecDirs) == 0 {
		return nil, fmt.Errorf("%w: %s programs only from an --exec-dir, and there is none, so %.256q was not started", fs.ErrPermission, who, spec.Exec)
	}
	return newProgram(openConfined(l.opts.ExecDirs, "an --exec-dir, from which alone "+who+" programs", path, name))
}

func (l *Loader) mayExec(path string) bool {
	return slices.ContainsFunc(l.opts.ExecDirs, func(dir string) bool { return within(dir, path) != "" })
}

func sameInvocation(a, b config.Module) bool {
	return slices.Equal(a.Args, b.Args) && maps.Equal(a.Env, b.Env)
}

// runs reports whether m is the process module that spec describes, at that path.
func (m *module) runs(spec config.Module, path string) bool {
	return m.spec.Exec != "" && filepath.Clean(m.source.path()) == filepath.Clean(path) && m.sameSettings(spec) &&
		checkSum(spec, m.source) == nil
}

// outdated reports whether another program has taken the path of m's.
func (m *module) outdated() bool {
	now, err := newProgram(openAnywhere(m.source.path()))
	if err != nil {
		return true
	}
	defer now.close()
	return now.sum() != m.source.sum()
}
