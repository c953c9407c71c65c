package wasm

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
	"github.com/kin/kin/internal/boundary/process"
	"github.com/kin/kin/qmp"
	"github.com/kin/kin/visit"
)

// The QMP commands that [Loader.Serve] answers.
var (
	ListModules   = qmp.NewCommand[qmp.Empty, []Info]("kin-module-list")
	LoadModule    = qmp.NewCommand[FileArgs, Info]("kin-module-load")
	UpgradeModule = qmp.NewCommand[FileArgs, Info]("kin-module-upgrade")
	UnloadModule  = qmp.NewCommand[qmp.IDArgs, qmp.Empty]("kin-module-unload")
)

// The QMP events that it sends. An upgrade is one version loaded, then another
// unloaded. A restart is a version failed, then loaded.
var (
	ModuleLoaded   = qmp.NewEvent[EventData]("KIN_MODULE_LOADED")
	ModuleUnloaded = qmp.NewEvent[EventData]("KIN_MODULE_UNLOADED")
	ModuleFailed   = qmp.NewEvent[EventData]("KIN_MODULE_FAILED")
)

// FileArgs is the arguments of [LoadModule] and [UpgradeModule].
type FileArgs struct {
	File    string        `kin:",optional"` // a name in a module directory, or an absolute path into one
	Exec    string        `kin:",optional"` // instead, the same for a program in one of [Options].ExecDirs
	SHA256  string        `kin:"sha256,optional"`
	Memory  visit.Size    `kin:",optional"`
	Timeout time.Duration `kin:",optional" range:"0s.."`
}

func (a FileArgs) spec() config.Module {
	return config.Module{File: a.File, Exec: a.Exec, SHA256: a.SHA256, Memory: uint64(a.Memory), Timeout: a.Timeout, Remote: true}
}

// EventData is the data of the module events.
type EventData struct {
	ID, Version string
	Error       string `kin:",optional"`
}

// Info describes one version of a module.
type Info struct {
	ID, Version string
	State       string        `enum:"linked,loaded,draining,failed"`
	Error       string        `kin:",optional"` // why it has failed
	File        string        `kin:",optional"`
	Exec        string        `kin:",optional"` // instead of File, for a process module
	PID         int           `kin:"pid,optional"`
	SHA256      string        `kin:"sha256,optional"`
	Memory      visit.Size    `kin:",optional"`
	Timeout     time.Duration `kin:",optional"`
	Requires    []string
	Classes     []ClassInfo
	Pins        []Pin // all, but only the first 100 that have a path
}

// ClassInfo is a class of a module.
type ClassInfo struct {
	Name      string
	Instances int
}

// A Pin is a [kin.Blocker].
type Pin struct {
	Kind  string `enum:"instance,subclass,dependent,call"`
	Name  string
	Path  string `kin:",optional"`
	Count int
}

const maxPins = 100

// Modules describes every module in the process, in the order of [kin.Modules].
func (l *Loader) Modules() (infos []Info) {
	for _, k := range kin.Modules() {
		if info := l.describe(k); !k.LinkedIn() || len(info.Classes) > 0 {
			infos = append(infos, info)
		}
	}
	return infos
}

func (l *Loader) describe(k *kin.Module) Info {
	info := Info{ID: k.ID(), Version: k.Version(), State: "linked"}
	for _, c := range k.Classes() {
		info.Classes = append(info.Classes, ClassInfo{c.Name(), c.Instances()})
	}
	if k.LinkedIn() {
		return info
	}
	info.State = "draining"
	if current, _ := kin.LookupModule(k.ID()); current == k {
		info.State = "loaded"
	}
	for _, b := range k.Blockers() {
		if b.Path != "" && len(info.Pins) >= maxPins {
			continue
		}
		info.Pins = append(info.Pins, Pin{string(b.Kind), b.Name, b.Path, b.Count})
	}
	if m := l.find(func(m *module) bool { return m.Kin() == k }); m != nil {
		info.File, info.SHA256, info.Memory, info.Timeout = m.source.path(), m.source.sum(), visit.Size(m.spec.Memory), m.spec.Timeout
		transport := m.Transport()
		if p, ok := transport.(*process.Process); ok {
			info.File, info.Exec, info.PID = "", info.File, p.PID()
		}
		info.Requires = slices.Sorted(maps.Keys(m.Manifest().Requires))
		if err := transport.Err(); errors.Is(err, ErrFailed) {
			info.State, info.Error, info.PID = "failed", err.Error(), 0
		}
	}
	return info
}

// Serve makes s answer the module commands and send the module events, for as
// long as l lasts. Callers can load only from [Options].Dirs and ExecDirs. An upgrade goes
// through the [config.Manager] of root's tree, which must have l as its loader.
func (l *Loader) Serve(s *qmp.Server, root *kin.Object) {
	ListModules.Handle(s, func(context.Context, qmp.Empty) ([]Info, error) { return l.Modules(), nil })
	LoadModule.Handle(s, func(ctx context.Context, args FileArgs) (Info, error) {
		k, err := l.Load(ctx, args.spec())
		if err != nil {
			return Info{}, err
		}
		return l.describe(k), nil
	})
	UpgradeModule.Handle(s, func(ctx context.Context, args FileArgs) (Info, error) {
		manager, ok := kin.Service[*config.Manager](root)
		if !ok {
			return Info{}, errors.New("this host has no config.Manager to replace the module's objects")
		}
		spec := args.spec()
		src, err := l.source(ctx, spec, nil)
		if err != nil {
			return Info{}, err
		}
		spec.SHA256 = src.sum() // so that the answer is about the content that was loaded
		src.close()
		if _, err := manager.Upgrade(ctx, spec); err != nil {
			return Info{}, err
		}
		m := l.find(func(m *module) bool { return m.source.sum() == spec.SHA256 })
		if m == nil {
			return Info{}, errors.New("the module was unloaded as soon as it was upgraded")
		}
		return l.describe(m.Kin()), nil
	})
	UnloadModule.Handle(s, func(ctx context.Context, args qmp.IDArgs) (qmp.Empty, error) {
		return qmp.Empty{}, l.Unload(ctx, args.ID)
	})
	for _, e := range []qmp.Event[EventData]{ModuleLoaded, ModuleUnloaded, ModuleFailed} {
		e.Declare(s)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.servers = append(l.servers, s)
}

func (m *module) emit(e qmp.Event[EventData], cause error) {
	data := EventData{ID: m.Manifest().ID, Version: m.Manifest().Version}
	if cause != nil {
		data.Error = cause.Error()
	}
	m.loader.mu.Lock()
	servers := m.loader.servers
	m.loader.mu.Unlock()
	for _, s := range servers {
		_ = e.Emit(s, data) // strings always convert
	}
}
