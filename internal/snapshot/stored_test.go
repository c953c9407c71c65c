package snapshot_test

import (
	"bytes"
	"compress/gzip"
	_ "embed"
	"math"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/kintest"
	"github.com/kin/kin/visit"
)

// version1 was saved from objects of the class below. Neither may ever change.
//
//go:embed testdata/v1.state.gz
var version1 []byte

type stored struct {
	kin.Object
	Size  int                `kin:"size"`
	Token string             `kin:"token,secret"`
	Limit kin.Var[int]       `kin:"limit"`
	Login kin.Var[login]     `kin:"login"`
	Next  kin.Link[*stored]  `kin:"next"`
	All   kin.Links[*stored] `kin:"all"`
	Hits  kin.Counter        `kin:"hits" state:""`

	values values         `state:""`
	unset  map[string]int `state:""`
	memory []byte         `state:""`
}

type login struct {
	User     string
	Password string `kin:",secret"`
}

type values struct {
	Yes, No bool
	Small   int8
	Big     uint64
	Ratio   float64
	Wait    time.Duration
	Size    visit.Size
	Addr    netip.Addr
	Regs    [2]uint16
	ByID    map[int]string
	Extra   any
	Inner   *values
}

var _ = kin.Define("stored", func(c *kin.Def[stored]) { c.UserCreatable() })

var (
	storedValues = values{
		true, false, -128, math.MaxUint64, 0.1, -time.Second, 1 << 40, netip.MustParseAddr("::1"), [2]uint16{1, 65535},
		map[int]string{-1: "é"}, []any{"a", true, nil, int64(-7)}, &values{Small: 1, ByID: map[int]string{0: ""}},
	}
	storedMemory = []byte(strings.Repeat("more than one chunk ", 13108))
)

func TestVersion1Loads(t *testing.T) {
	tree := kintest.NewTree(t)
	a := kintest.Add[stored](tree, "a", kintest.Props{"size": 4, "login": login{"bob", "kept"}})
	guarded := kintest.Add[stored](tree, "guarded", kintest.Props{"token": "kept"})
	kin.SetPlugged(guarded, true)
	a.unset = map[string]int{"gone": 1}

	file, err := gzip.NewReader(bytes.NewReader(version1))
	if err == nil {
		err = kin.LoadState(t.Context(), tree.Root, file)
	}
	if err != nil {
		t.Fatal(err)
	}
	b, _ := kin.As[*stored](kin.ChildOf(kin.ChildOf(tree.Root, "slots"), "b"))
	for name, pair := range map[string][2]any{
		"state":        {a.values, storedValues},
		"memory":       {string(a.memory) == string(storedMemory), true},
		"a nil map":    {len(a.unset), 0},
		"a counter":    {a.Hits.Get(), uint64(12)},
		"a live value": {a.Limit.Get(), 42},
		"a secret":     {a.Login.Get(), login{"ann", "kept"}},
		"a fixed one":  {b.Size, 2},
		"a link":       {b.Next.Get() == a, true},
		"a list":       {b.All.Get().Len() == 2 && b.All.Get().At(0) == guarded, true},
		"plugged":      {kin.Plugged(b), true},
	} {
		if !reflect.DeepEqual(pair[0], pair[1]) {
			t.Errorf("%s: got %#v, want %#v", name, pair[0], pair[1])
		}
	}
}
