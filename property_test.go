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
	is(t, j.take(), "down /chip/first, final /chip/first, down /chip/second, final /chip/second")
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

func TestUserCodeCannotLeakASecret(t *testing.T) {
	const pin = 0x654321
	fail := func(n int) error {
		if n == pin {
			panic(fmt.Errorf("bad %d", n))
		}
		return fmt.Errorf("%w: %d", errBoom, n)
	}
	held := pin
	o := newOf[Container](t, freshClass(t, value(Lookup("container")), func(c *Def[Container]) {
		get := func(*Container) (int, error) { return 0, fail(held) }
		set := func(_ *Container, n int) error { return fail(n) }
		c.Property(Stored[Var[int]]("live,secret"), Stored[int]("plain,secret"), Computed("made,secret", get, set),
			Computed("open", get, set), Alias[int]("hidden,secret", "open"))
		Validate(c, "live", fail)
		Validate(c, "plain", fail)
	}))
	for held = pin; held <= pin+1; held++ {
		for _, err := range []error{
			Set(o, "live", held), Set(o, "plain", held), Set(o, "made", held), Set(o, "hidden", held),
			Set(o, "live", int64(held)), value(FieldOf[Var[int]](o, "live")).Set(held),
			errOf(Get[int](o, "made")), errOf(Get[any](o, "made")), errOf(Get[int](o, "hidden")),
		} {
			p, panicked := errors.AsType[*PanicError](err)
			is(t, panicked, held == pin)
			is(t, errors.Is(err, errBoom), held != pin)
			var text string
			for ; err != nil; err = errors.Unwrap(err) {
				text += err.Error()
			}
			if panicked {
				text += string(p.Stack)
				is(t, strings.Contains(text, "property_test.go"), true)
			}
			if strings.Contains(text, "663632") || strings.Contains(text, "0x65432") {
				t.Errorf("the secret shows in %s", text)
			}
		}
	}
}

// checkBounds compares the quick test of a range with the full check.
func checkBounds[N int8 | int16 | int32 | int64 | uint8 | uint32 | uint64 | float32 | float64](t *testing.T, ranges []string, values ...N) {
	t.Helper()
	for n := -130; n <= 130; n++ {
		values = append(values, N(n), N(n)/4)
	}
	for _, r := range ranges {
		o := New[Container]()
		ok(t, AddProperty(o, Stored[Var[N]](`n range:"`+r+`"`)))
		p, v := o.declared("n"), value(FieldOf[Var[N]](o, "n"))
		for _, n := range values {
			want := p.Check(reflect.ValueOf(n)) == nil
			if p.bounds.contain(toBits(n)) != want || (v.Set(n) == nil) != want || want && v.Get() != n {
				t.Fatalf("%T %v in %s: want %v", n, n, r, want)
			}
		}
		o.Release()
	}
}

func TestBoundsAgreeWithTheRange(t *testing.T) {
	unsigned := []string{"1..", "..7", "3..100", "0..0"}
	signed := append([]string{"-5..5", "-9..-2", "..-1", "-3..", "0..", "..0"}, unsigned...)
	checkBounds[int8](t, signed)
	checkBounds[int16](t, signed, math.MinInt16, math.MaxInt16)
	checkBounds[int32](t, signed, math.MinInt32, math.MaxInt32)
	checkBounds[int64](t, signed, math.MinInt64, math.MaxInt64)
	checkBounds[uint8](t, unsigned)
	checkBounds[uint32](t, unsigned, math.MaxUint32)
	checkBounds[uint64](t, unsigned, math.MaxUint64)
	nan, inf, minusZero := math.NaN(), math.Inf(1), math.Copysign(0, -1)
	checkBounds(t, append(signed, "-0.25..0.5"), nan, -nan, inf, -inf, minusZero)
	checkBounds(t, signed, float32(nan), float32(inf), float32(-inf), float32(minusZero))
}

func TestReleaseFollowsInit(t *testing.T) {
	j := new(journal)
	hooked := func(name string) PropertyDef {
		p := Stored[int](name + ` default:"7"`)
		p.Init = func(*Object) { j.note("init %s", name) }
		p.Release = func(o *Object) { j.note("release %s=%d", name, *value(FieldOf[int](o, name))) }
		return p
	}
	base := freshClass(t, value(Lookup("container")), func(c *Def[Container]) { c.Property(hooked("base")) })
	left := freshClass(t, base, func(c *Def[Container]) { c.Property(hooked("left")) })
	right := freshClass(t, base, func(c *Def[Container]) { c.Property(hooked("right")) })
	o := value(left.New())
	is(t, j.take(), "init base, init left")
	ok(t, SetClass(o, right))
	is(t, j.take(), "release left=7, init right")
	ok(t, AddProperty(o, hooked("own")))
	ok(t, RemoveProperty(o, "own"))
	is(t, j.take(), "init own, release own=7")

	ok(t, right.RemoveProperty("right"))
	late := hooked("late")
	late.Init = nil
	value(Extend(right, func(c *Def[Container]) { c.Property(hooked("missed"), late) }))
	o.Release()
	is(t, j.take(), "release late=7, release right=7, release base=7")

	broken := hooked("broken")
	broken.Init = func(*Object) { panic(errBoom) }
	panics(t, "boom", func() { freshClass(t, base, func(c *Def[Container]) { c.Property(broken) }).New() })
	is(t, j.take(), "init base, release base=7")
	o = New[Container]().object()
	panics(t, "boom", func() { AddProperty(o, broken) })
	refused(t, errOf(PropertyOf(o, "broken")), ErrNoProperty)
	o.Release()
	is(t, j.take(), "")
}

func TestKeyHoldsNothingWhenSetPanics(t *testing.T) {
	held := newOf[part](t, partClass)
	panics(t, "zero object", func() { NewKey[*part](Retained).Set(new(part), held) })
	is(t, RetainCount(held), 1)
}

func BenchmarkRangedSet(b *testing.B) {
	o := New[Container]()
	ok(b, AddProperty(o, Stored[Var[time.Duration]](`d range:"0s..1h"`)))
	v := value(FieldOf[Var[time.Duration]](o, "d"))
	for i := range b.N {
		v.Set(time.Duration(i))
	}
}

func BenchmarkObserveAndCancel(b *testing.B) {
	var v Var[int]
	for range b.N {
		v.Observe(func(_, _ int) {})()
	}
}

type guardedDial struct {
	Object
	Count Var[int]           `kin:"count" range:"0..9"`
	Label Var[string]        `kin:"label"`
	Peer  Link[*guardedDial] `kin:"peer,weak"`
}

func init() { Define[guardedDial]("guarded-dial", nil) }

func TestSetIfSeesASetThatComesBetween(t *testing.T) {
	root, _ := newTree(t)
	a, b, c := New[guardedDial](), New[guardedDial](), New[guardedDial]()
	for name, d := range map[string]*guardedDial{"a": a, "b": b, "c": c} {
		must(Add(t.Context(), root, name, d))
	}
	for name, values := range map[string]struct{ theirs, mine any }{"count": {1, 2}, "label": {"x", "y"}, "peer": {b, c}} {
		read := func() any {
			value, err := Get[any](a, name)
			must(err)
			return value
		}
		first := read()
		stored, err := SetIf(a, name, values.mine, func() bool {
			unchanged := read() == first
			must(Set(a, name, values.theirs))
			return unchanged
		})
		theirs := read()
		if stored || err != nil || theirs == first {
			t.Errorf("%s: stored %v over another's value: %v", name, stored, err)
		}
		stored, err = SetIf(a, name, values.mine, func() bool { return read() == theirs })
		if !stored || err != nil || read() == theirs {
			t.Errorf("%s: stored %v with no other set: %v", name, stored, err)
		}
	}
	if stored, err := SetIf(a, "count", 10, func() bool { return true }); stored || err == nil || a.Count.Get() != 2 {
		t.Errorf("a value out of range: %v, %v", stored, err)
	}
}
