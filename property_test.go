package kin

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/kin/kin/visit"
)

type (
	limits struct {
		Low  int `kin:"low"`
		High int `kin:"high" default:"9"`
	}
	settings struct {
		Object
		Name    string             `kin:"name,required" doc:"what to call it"`
		Small   int8               `kin:"small"`
		Big     uint64             `kin:"big"`
		Size    visit.Size         `kin:"size" default:"64M" range:"1.."`
		Wait    Var[time.Duration] `kin:"wait" default:"1s" range:"0s..1m"`
		Mode    Var[string]        `kin:"mode" default:"a" enum:"a,b"`
		Tags    Var[[]string]      `kin:"tags" default:"x,y"`
		Env     map[string]int     `kin:"env"`
		Limits  Var[limits]        `kin:"limits,merge"`
		Addr    netip.Addr         `kin:"addr"`
		Maybe   *int               `kin:"maybe"`
		Any     Var[any]           `kin:"any"`
		Token   Var[string]        `kin:"token,secret"`
		Serial  Var[int]           `kin:"serial,readonly"`
		MaxOpen int                `kin:""`
		hidden  int
	}
	chip struct {
		Object
		First  part `kin:"first"`
		Second part `kin:"second"`
	}
)

var (
	settingsClass = Define("t-settings", func(c *Def[settings]) {
		Validate(c, "limits", func(l limits) error {
			if l.Low > l.High {
				return errBoom
			}
			return nil
		})
		Validate(c, "token", func(s string) error {
			if strings.Contains(s, "bad") {
				return fmt.Errorf("%s is no good", s)
			}
			return nil
		})
		double := Computed("double",
			func(s *settings) (time.Duration, error) { return 2 * s.Wait.Get(), nil },
			func(s *settings, d time.Duration) error { return s.Wait.Set(d / 2) })
		double.DependsOn = []string{"wait"}
		c.Property(double)
	})
	_ = Define("t-chip", func(c *Def[chip]) {
		c.Property(Alias[int]("level", "second/level"), Alias[*Object]("peer", "first/peer"), Alias[int]("peek,readonly", "first/level"))
	})
)

func shown(t testing.TB, o Instance, name string) string {
	t.Helper()
	var w visit.Writer
	ok(t, Visit(o, name, &w))
	return w.Node().Text
}

func TestDefaultsAndConversions(t *testing.T) {
	s := newOf[settings](t, settingsClass)
	is(t, s.Size == 64<<20 && s.Wait.Get() == time.Second && s.Mode.Get() == "a" && s.Limits.Get().High == 9 && s.hidden == 0, true)
	ok(t, Set(s, "small", 127))
	ok(t, Set(s, "big", uint64(math.MaxUint64)))
	ok(t, Set(s, "addr", "10.0.0.1"))
	ok(t, Set(s, "maybe", 5))
	ok(t, Set(s, "max-open", visit.Text("0x10")))
	ok(t, Set(s, "any", []int{1}))
	is(t, *s.Maybe == 5 && s.MaxOpen == 16 && s.Addr.Is4(), true)
	is(t, shown(t, s, "big"), "18446744073709551615")
	is(t, value(Get[int](s, "small")), 127)
	is(t, value(Get[any](s, "small")), any(int8(127)))
	is(t, value(Get[string](s, "type")), "t-settings")
	ok(t, Set[any](s, "maybe", nil))
	is(t, s.Maybe, nil)

	refused(t, Set(s, "small", 128), ErrType, "<t-settings>", `"small"`)
	refused(t, Set(s, "small", 1.5), ErrType)
	refused(t, Set(s, "small", "1"), ErrType)
	refused(t, Set(s, "big", -1), ErrType)
	refused(t, errOf(Get[int64](s, "big")), ErrType)
	refused(t, Set(s, "smal", 1), ErrNoProperty, `did you mean "small"`)
	refused(t, Set(s, "hidden", 1), ErrNoProperty)
	refused(t, Set(s, "serial", 1), ErrReadOnly)
	refused(t, Set(s, "type", "x"), ErrReadOnly)
	is(t, s.Small, 127)
}

func TestRefusedSetKeepsTheValue(t *testing.T) {
	s := newOf[settings](t, settingsClass)
	refused(t, s.Wait.Set(time.Hour), nil, `"wait"`, "0s to 1m")
	refused(t, Set(s, "wait", time.Hour), nil, "0s to 1m")
	refused(t, s.Wait.Update(func(d time.Duration) time.Duration { return -d }), nil, "range")
	refused(t, Set(s, "double", 4*time.Minute), nil, `"double"`)
	refused(t, s.Mode.Set("c"), nil, "a, b")
	ok(t, Set(s, "limits", visit.Text("low=3")))
	ok(t, Set(s, "limits", visit.Text("high=5")))
	refused(t, Set(s, "limits", visit.Text("low=6")), errBoom)
	refused(t, Set(s, "limits", visit.Text("low=1,hihg=2")), visit.ErrUnknown, "high")
	is(t, s.Wait.Get() == time.Second && s.Mode.Get() == "a" && s.Limits.Get() == limits{3, 5}, true)
	var e *Error
	is(t, errors.As(Set(s, "mode", "c"), &e) && e.Property == "mode", true)
}

func TestAccessByNameCopies(t *testing.T) {
	s, other := newOf[settings](t, settingsClass), newOf[settings](t, settingsClass)
	env := map[string]int{"a": 1}
	ok(t, Set(s, "env", env))
	env["a"] = 2
	value(Get[map[string]int](s, "env"))["a"] = 3
	value(Get[[]string](s, "tags"))[0] = "z"
	is(t, s.Env["a"] == 1 && s.Tags.Get()[0] == "x" && other.Tags.Get()[0] == "x", true)
}

func TestRealizeChecksAndFreezes(t *testing.T) {
	root, _ := newTree(t)
	refused(t, Add(bg, root, "s", New[settings]()), ErrRequired, "/s", `"name"`)
	s := New[settings]()
	s.Name, s.Size = "n", 0
	refused(t, Add(bg, root, "s", s), nil, `"size"`, "at least 1")
	s = New[settings]()
	ok(t, Set(s, "name", "")) // given, though empty
	ok(t, Add(bg, root, "s", s))
	refused(t, Set(s, "name", "x"), ErrReadOnly, "before")
	refused(t, Set(s, "small", visit.Text("1")), ErrReadOnly)
	ok(t, Set(s, "mode", "b"))
	refused(t, s.Mode.Set("c"), nil, "/s")
}

func TestSecretsStayOutOfErrorsAndEvents(t *testing.T) {
	s := newOf[settings](t, settingsClass)
	var seen []Event
	defer Watch(s, ValueChanged, func(e Event) { seen = append(seen, e) })()
	ok(t, Set(s, "token", "hunter2"))
	text := fmt.Sprint(Set(s, "token", "bad-hunter2"), s.Token.Set("bad-hunter2"), errOf(Get[int](s, "token")), seen[0].Old, seen[0].Now)
	is(t, strings.Contains(text, "hunter2"), false)
	refused(t, Visit(s, "token", new(visit.Writer)), visit.ErrSecret)
	is(t, value(Get[string](s, "token")), "hunter2")
}

func TestDescriptions(t *testing.T) {
	var got []string
	for _, p := range partClass.Properties() {
		got = append(got, fmt.Sprint(p.Name, ":", p.Label, ":", p.Kind, ":", p.Live))
	}
	is(t, strings.Join(got, " "), "type:string:computed:false tag:string:plain:false level:int:var:true peer:link<t-part>:link:true "+
		"loose:link<t-part>:link:true peers:list<link<t-part>>:link:true kids:list<child<t-part>>:child:true")
	is(t, partClass.Signals()[0].Name, "pulse")
	wait := value(settingsClass.Property("wait"))
	is(t, wait.DefaultValue(), any(time.Second))
	is(t, value(wait.Decode(visit.Text("2s"))), any(2*time.Second))
	refused(t, errOf(wait.Decode(visit.Text("2h"))), nil, "range")
	peer := value(partClass.Property("peer"))
	is(t, peer.Accepts(partClass) && !peer.Accepts(dogClass), true)
}

func TestOwnProperties(t *testing.T) {
	root, j := newTree(t)
	p, other := addPart(t, root, "p"), addPart(t, root, "other")
	j.take()
	def := Stored[Var[int]](`extra default:"2"`)
	def.Init = func(*Object) { j.note("init") }
	def.Release = func(*Object) { j.note("release") }
	def.Resolve = func(*Object) *Object { return &other.Object }
	ok(t, AddProperty(p, def))
	refused(t, AddProperty(p, def), ErrExists)
	refused(t, Add(bg, p, "extra", New[Container]()), ErrExists)
	ok(t, value(FieldOf[Var[int]](p, "extra")).Update(func(n int) int { return n + 1 }))
	is(t, value(Get[int](p, "extra")), 3)
	is(t, value(Resolve(root, "extra")), &other.Object)
	refused(t, errOf(Get[int](other, "extra")), ErrNoProperty)
	refused(t, errOf(FieldOf[Var[string]](p, "extra")), ErrType)
	refused(t, RemoveProperty(p, "level"), ErrReadOnly)
	ok(t, RemoveProperty(p, "extra"))
	refused(t, errOf(Get[int](p, "extra")), ErrNoProperty)
	is(t, j.take(), "init, release")

	ok(t, AddProperty(p, Stored[Link[*Object]](`friend class:"t-part"`)))
	refused(t, Set(p, "friend", "/"), ErrType)
	ok(t, Set(p, "friend", "other"))
	refused(t, Remove(bg, other), ErrInUse, "friend")
	ok(t, RemoveProperty(p, "friend"))
	ok(t, Remove(bg, other))

	ok(t, AddProperty(p, Stored[Var[any]](`dynamic range:"..9"`).Of(reflect.TypeFor[uint8]())))
	is(t, value(Get[any](p, "dynamic")), any(uint8(0)))
	ok(t, Set(p, "dynamic", 7))
	refused(t, Set(p, "dynamic", 10), nil, "range")
	is(t, value(Get[any](p, "dynamic")), any(uint8(7)))
}

func TestEmbeddedChildrenAndAliases(t *testing.T) {
	root, j := newTree(t)
	c := New[chip]()
	ok(t, Set(c, "level", 5))
	ok(t, Set(c, "peer", &c.Second))
	ok(t, Add(bg, root, "chip", c))
	is(t, j.take(), "up /chip/second, up /chip/first")
	is(t, c.Second.Level.Get(), 5)
	is(t, shown(t, c, "first"), "/chip/first")
	is(t, value(Resolve(root, "/chip/peer")), &c.Second.Object)
	refused(t, Set(c, "peek", 1), ErrReadOnly)
	refused(t, Remove(bg, &c.First), ErrInUse, "embedded")
	ok(t, Remove(bg, c))
	is(t, j.take(), "down /chip/first, down /chip/second, final /chip/first, final /chip/second")
}

func FuzzPropertySpec(f *testing.F) {
	for _, s := range []string{"a", `a,required doc:"x" range:"1..2" default:"1"`, `a,weak`, `"`, `a default:"`, ",merge"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, spec string) {
		p := New[part]()
		defer p.Release()
		before := len(Properties(p))
		if err := AddProperty(p, Stored[Var[int]](spec)); (err == nil) != (len(Properties(p)) == before+1) {
			t.Errorf("AddProperty: %v, with %d properties", err, len(Properties(p)))
		}
	})
}

type (
	hookedText string
	vault      struct {
		Object
		Pin  Var[int]        `kin:"pin,secret" range:"0..99"`
		Word string          `kin:"word,secret" enum:"a,b"`
		Text hookedText      `kin:"text"`
		Sig  Signal[int8]    `kin:"sig,secret"`
		Must Children[*part] `kin:"must,required"`
	}
)

var (
	vaultClass  = Define[vault]("t-vault", nil)
	onUnmarshal func()
)

func (h hookedText) MarshalText() ([]byte, error) { return []byte(h), nil }

func (h *hookedText) UnmarshalText(b []byte) error {
	if *h = hookedText(b); onUnmarshal != nil {
		onUnmarshal()
	}
	return nil
}

func TestRefusedObjectCanBeCorrected(t *testing.T) {
	o := New[settings]()
	refused(t, Realize(bg, o), ErrRequired)
	ok(t, Set(o, "name", "x"))
}

func TestRefusalsNeverQuoteASecret(t *testing.T) {
	o := New[vault]()
	o.Word = "31337"
	ok(t, Add(bg, o, "must[a]", New[part]()))
	for i, err := range []error{o.Pin.Set(31337), Set(o, "pin", 31337), Set(o, "word", "31337"), Set(o, "pin", "31337"), Set(o, "pin", 31337.5), Emit(o, "sig", 31337), Realize(bg, o)} {
		if err == nil || strings.Contains(err.Error(), "31337") {
			t.Error(i, err)
		}
	}
}

func TestRequiredListCannotBeEmptied(t *testing.T) {
	o := New[vault]()
	k := addPart(t, o, "must[a]")
	ok(t, Realize(bg, o))
	refused(t, Remove(bg, k), ErrRequired)
}

func TestDefaultIsDecodedOutsideTheLock(t *testing.T) {
	onUnmarshal = func() { Modules() } // takes the registry's lock
	defer func() { onUnmarshal = nil }()
	c := freshClass(t, vaultClass, func(d *Def[vault]) { d.Default("text", "x") })
	value(Extend(c, func(d *Def[vault]) { d.Default("pin", 7) }))
	v := newOf[vault](t, c)
	is(t, v.Text == "x" && v.Pin.Get() == 7, true)
}
