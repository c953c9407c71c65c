package main

import (
	"context"
	"errors"
	"regexp"

	"github.com/kin/kin"
	"github.com/kin/kin/visit"
)

type memoryRegion struct {
	kin.Object
	Size uint64 `kin:"size,readonly"`
}

type threadContext struct{ kin.Object }

type memoryBackend struct {
	kin.Object
	Size            visit.Size               `kin:"size,required" type:"int" range:"1.."`
	Share           bool                     `kin:"share"`
	Dump            kin.Var[bool]            `kin:"dump" default:"true"`
	PreallocThreads kin.Var[uint32]          `kin:"prealloc-threads" type:"int" default:"1" range:"1.."`
	PreallocContext kin.Link[*threadContext] `kin:"prealloc-context"`
}

type memoryBackendRAM struct{ memoryBackend }

func (m *memoryBackendRAM) addRegion(ctx context.Context) error {
	region := kin.New[memoryRegion]()
	region.Size = uint64(m.Size)
	return kin.Add(ctx, m, kin.Name(m)+"[0]", region)
}

type eventLoopBase struct {
	kin.Object
	AIOMaxBatch kin.Var[int64] `kin:"aio-max-batch" type:"int" range:"0.."`
}

type ioThread struct {
	eventLoopBase
	PollMaxNS  kin.Var[int64] `kin:"poll-max-ns" type:"int" range:"0.." default:"32768"`
	PollGrow   kin.Var[int64] `kin:"poll-grow" type:"int" range:"0.."`
	PollShrink kin.Var[int64] `kin:"poll-shrink" type:"int" range:"0.."`
}

type throttleGroup struct {
	kin.Object
	Limits kin.Var[throttleLimits] `kin:"limits,merge" type:"ThrottleLimits"`
}

type throttleLimits struct {
	BPSTotal, BPSRead, BPSWrite    int64 `range:"0..1_000_000_000_000_000"`
	IOPSTotal, IOPSRead, IOPSWrite int64 `range:"0..1_000_000_000_000_000"`
}

func (l throttleLimits) validate() error {
	if l.BPSTotal > 0 && l.BPSRead+l.BPSWrite > 0 || l.IOPSTotal > 0 && l.IOPSRead+l.IOPSWrite > 0 {
		return errors.New("a total limit excludes limits on reads and writes")
	}
	return nil
}

type authz struct{ kin.Object }

type policy int

func (policy) EnumValues() []string { return []string{"deny", "allow"} }

type authzRule struct {
	Match  string  `kin:"match,required"`
	Policy policy  `kin:"policy,required"`
	Format *string `kin:"format" enum:"exact,glob"`
}

type authzList struct {
	authz
	Policy kin.Var[policy]      `kin:"policy" type:"QAuthZListPolicy"`
	Rules  kin.Var[[]authzRule] `kin:"rules" type:"QAuthZListRule"`
}

type authzSimple struct {
	authz
	Identity kin.Var[string] `kin:"identity,required"`
}

type secretCommon struct {
	kin.Object
	Format kin.Var[string] `kin:"format" type:"QCryptoSecretFormat" enum:"raw,base64" default:"raw"`
}

// QEMU hands a secret's data back, so it is not tagged secret.
type secret struct {
	secretCommon
	Data kin.Var[string] `kin:"data,required"`
}

// checkData goes by the alphabet alone, as QEMU does: padding is optional.
func (s *secret) checkData(context.Context) error {
	if s.Format.Get() == "base64" && notBase64.MatchString(s.Data.Get()) {
		return errors.New("data is not base64")
	}
	return nil
}

var notBase64 = regexp.MustCompile(`[^A-Za-z0-9+/=\n]`)

func creatableBase[T any](c *kin.Def[T]) {
	c.Abstract()
	c.UserCreatable()
}

func init() {
	kin.Define[memoryRegion]("memory-region", nil)
	kin.Define("thread-context", (*kin.Def[threadContext]).UserCreatable)
	kin.Define("memory-backend", creatableBase[memoryBackend])
	kin.Define("memory-backend-ram", func(c *kin.Def[memoryBackendRAM]) { c.OnRealize((*memoryBackendRAM).addRegion) })
	kin.Define("event-loop-base", creatableBase[eventLoopBase])
	kin.Define[ioThread]("iothread", nil)
	kin.Define("throttle-group", func(c *kin.Def[throttleGroup]) {
		c.UserCreatable()
		kin.Validate(c, "limits", throttleLimits.validate)
	})
	kin.Define("authz", (*kin.Def[authz]).Abstract)
	kin.Define("authz-list", (*kin.Def[authzList]).UserCreatable)
	kin.Define("authz-simple", (*kin.Def[authzSimple]).UserCreatable)
	kin.Define("secret_common", creatableBase[secretCommon])
	kin.Define("secret", func(c *kin.Def[secret]) { c.OnRealize((*secret).checkData) })
}
