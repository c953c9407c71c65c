package qmp

import (
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/kin/kin"
	"github.com/kin/kin/visit"
)

func TestSetIf(t *testing.T) {
	h := newHost(t, "lamp,id=a", "lamp,id=b")
	for _, c := range []struct{ property, rest, reply, value string }{
		{"fade", "'was':'5s','text':'2s'", "false", "'1s'"},
		{"fade", "'was':'1s','text':'2s'", "true", "'2s'"},
		{"fade", "'was':'2s','text':'soon'", "GenericError", "'2s'"},
		{"fade", "'was':'1s'", "false", "'2s'"},
		{"fade", "'was':'2s'", "true", "'1s'"},
		{"next", "'was':'/objects/b','text':'b'", "false", "''"},
		{"next", "'was':'','text':'b'", "true", "'/objects/b'"},
		{"next", "'was':'/objects/b','text':'c'", "DeviceNotFound", "'/objects/b'"},
		{"bulb", "'was':'','text':'b'", "read-only", "''"},
		{"key", "'was':'hush','text':'guessed'", "secret", "secret"},
	} {
		target := "{'path':'a','property':'" + c.property + "'"
		h.expect("kin-set-if", target+","+c.rest+"}", c.reply)
		h.expect("qom-get", target+"}", c.value)
	}
}

type tally struct {
	kin.Object
	n atomic.Int64
}

func init() {
	kin.Define("tally", func(c *kin.Def[tally]) {
		c.Property(kin.Computed("n", func(t *tally) (int64, error) { return t.n.Load(), nil }, func(t *tally, n int64) error {
			runtime.Gosched()
			t.n.Store(n)
			return nil
		}))
	})
}

func TestSetIfOfAComputedValueLosesNoUpdate(t *testing.T) {
	h, o := newHost(t), kin.New[tally]()
	h.add("t", o)
	var clients sync.WaitGroup
	var stored atomic.Int64
	for range 4 {
		client := connect(t, h.server)
		clients.Go(func() {
			for range 100 {
				was := o.n.Load()
				args := SetIfArgs{Path: "t", Property: "n", Was: must(visit.NodeOf(was)), Text: new(strconv.FormatInt(was+1, 10))}
				if must(SetIf.Call(t.Context(), client, args)) {
					stored.Add(1)
				}
			}
		})
	}
	if clients.Wait(); o.n.Load() != stored.Load() {
		t.Errorf("%d increments were stored, and left %d", stored.Load(), o.n.Load())
	}
}

type lock struct {
	kin.Object
	Token kin.Var[string] `kin:"token,required,secret"`
}

var _ = kin.Define("lock", func(c *kin.Def[lock]) { c.UserCreatable() })

func TestRequiredSecretIsNotBlankedByText(t *testing.T) {
	h := newHost(t, "lock,id=door,token=hush")
	h.expect("kin-set-text", `{'path':'door','property':'token','text':' '}`, "the value is blank")
	if token := must(kin.Get[string](must(kin.Resolve(h.root, "door")), "token")); token != "hush" {
		t.Errorf("the token is %q", token)
	}
	h.expect("kin-set-text", `{'path':'door','property':'token','text':'other'}`, "{}")
}
