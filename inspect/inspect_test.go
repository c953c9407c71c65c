package inspect_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/inspect"
	"github.com/kin/kin/internal/bridge"
	"github.com/kin/kin/objctype"
)

var seam = kin.Seam(bridge.Key{})

type (
	ring   struct{ next *ring }
	grumpy struct{}
	Limits struct {
		Most int32 `kin:"most"`
	}
	Login struct {
		User     string `kin:"user"`
		Password string `kin:"password,secret"`
	}
)

func (grumpy) String() string  { panic("no") }
func (l Login) String() string { return l.User + ":" + l.Password }

type Sample struct {
	UART
	Limits
	Names  []string             `kin:"names"`
	Peer   kin.Link[io.Writer]  `kin:"peer,weak"`
	Ports  kin.Links[*UART]     `kin:"ports"`
	Inner  Chardev              `kin:"inner"`
	Rang   kin.Signal[*Chardev] `kin:"rang"`
	mu     sync.Mutex
	hits   atomic.Int64
	level  kin.Var[time.Duration]
	value  any
	itself *Sample
}

type Vault struct {
	kin.Object
	Token  kin.Var[string] `kin:"token,secret"`
	Login  Login           `kin:"login"`
	header string
	open   bool
}

var (
	sampleClass = kin.Define[Sample]("sample", nil)
	_           = kin.Define[Vault]("vault", nil)
)

func wantLines(t *testing.T, text string, lines ...string) {
	t.Helper()
	text = regexp.MustCompile(`0x[0-9a-f]+`).ReplaceAllString(text, "ADDR")
	text = regexp.MustCompile(`inspect_test\S+ at \w+\.go:\d+`).ReplaceAllString(text, "SITE")
	rest := text
	for _, line := range lines {
		var found bool
		if _, rest, found = strings.Cut(rest, line+"\n"); !found {
			t.Fatalf("no line %q in its place in\n%s", line, text)
		}
	}
}

func TestFieldsAgreeWithGo(t *testing.T) {
	for _, c := range append(kin.Classes(), sampleClass.Class()) {
		end := uintptr(0)
		for _, f := range inspect.Fields(c) {
			size, align, err := objctype.Sizeof(f.Encoding.String(), objctype.GoTarget())
			if err != nil || size != int64(f.Type.Size()) || align != int64(f.Type.Align()) || f.Offset < end {
				t.Errorf("%s.%s at %d: %s gives %d/%d, %v", c.Name(), f.Name, f.Offset, f.Encoding, size, align, err)
			}
			end = f.Offset + f.Type.Size()
		}
	}
	var got []string
	for _, f := range inspect.Fields(sampleClass) {
		if f.Class.Parent() != nil {
			got = append(got, f.Class.Name()+"."+f.Name)
		}
		if limits, _ := reflect.TypeFor[Sample]().FieldByName("Limits"); f.Name == "Most" && f.Offset != limits.Offset {
			t.Errorf("Most is at %d, want %d", f.Offset, limits.Offset)
		}
	}
	const want = "uart.Backend uart.Baud uart.last uart.queue sample.Most sample.Names sample.Peer sample.Ports " +
		"sample.Inner sample.Rang sample.mu sample.hits sample.level sample.value sample.itself"
	if strings.Join(got, " ") != want {
		t.Errorf("got %v", got)
	}
}

func TestPropertyEncodings(t *testing.T) {
	for name, want := range map[string]string{
		"most":  `^Ti,N,V_Most$`,
		"names": `^T{slice<string>=.*},C,N,V_Names$`,
		"peer":  `^T@"<io.Writer>",W,V_Peer$`,
		"ports": `^T\[0@"uart"\],&,V_Ports$`,
		"inner": `^T@"chardev",R,&,V_Inner$`,
		"rang":  `^T@\?<v@\?@"chardev">,R,V_Rang$`,
		"type":  `^T{string=.*},R,D$`,
	} {
		p, err := sampleClass.Property(name)
		if err != nil {
			t.Fatal(err)
		}
		got := inspect.PropertyEncoding(p).String()
		if _, err := objctype.ParseProperty(got); err != nil || !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("%s: got %s, %v; want %s", name, got, err, want)
		}
	}
}

func TestDescribeFields(t *testing.T) {
	s := kin.New[Sample]()
	defer s.Release()
	s.Most, s.itself = 7, s
	s.hits.Store(3)
	s.level.Set(time.Second)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := kin.AddProperty(s, kin.Stored[string](`note default:"hi"`)); err != nil {
		t.Fatal(err)
	}
	wantLines(t, inspect.DescribeFields(s),
		"<sample: ADDR>:", "in this object:", `note (string): "hi"`, "in sample:", "Most (int32): 7",
		"Peer (id<io.Writer>): nil", "Inner (chardev*): <chardev: /inner>", "Rang (signal chardev*)",
		"mu (sync.Mutex): {...}", "hits (atomic.Int64): 3", "level (kin.Var[time.Duration]): 1s",
		"itself (sample*): <sample: ADDR>", "in uart:", "in object:")
	wantLines(t, inspect.DescribeFields(sampleClass), "<class sample>:", "isa (Class): sample")
}

func TestAwkwardValues(t *testing.T) {
	loop := new(ring)
	loop.next = loop
	selfMap, selfSlice, bigMap := map[string]any{}, make([]any, 1000), map[int]int{}
	for i := range 1000 {
		selfMap[fmt.Sprint(i)], selfSlice[i], bigMap[i], bigMap[-i] = selfMap, selfSlice, i, i
	}
	s := kin.New[Sample]()
	defer s.Release()
	for _, tt := range []struct {
		value any
		want  string
	}{
		{loop, "&{next: &{next: &{next: &...}}}"},
		{selfMap, "... 1000 in all}"},
		{selfSlice, "... 1000 in all]"},
		{bigMap, "{... 1999 in all}"},
		{map[string]int{"b": 2, "a": 1}, `{"a": 1, "b": 2}`},
		{strings.Repeat("x", 1<<20), `xx..."`},
		{make([]byte, 1<<20), "0, ... 1048576 in all]"},
		{[]any{1, grumpy{}}, "[1, <panic: no>"},
		{errors.New("a\x1b[2J\nb"), `: a\x1b[2J\nb`},
		{(*UART)(nil), "nil"},
		{new(UART), ">"}, // not made by New
		{uartClass, "<class uart>"},
		{[]Login{{"u", "MARKER"}}, `[{User: "u", Password: <secret>}]`},
	} {
		s.value = tt.value
		text := inspect.DescribeFields(s)
		if wantLines(t, text, tt.want, "in uart:"); len(text) > 3000 {
			t.Errorf("%T takes %d bytes", tt.value, len(text))
		}
	}
}

func TestSecretsAreHidden(t *testing.T) {
	v := kin.New[Vault]()
	defer v.Release()
	v.Token.Set("MARKER")
	v.Login, v.header, v.open = Login{"u", "MARKER"}, "Bearer MARKER", true
	text := inspect.DescribeFields(v) + inspect.DescribeMethods(v)
	wantLines(t, text, "Token (string): <secret>", `{User: "u", Password: <secret>}`, "header (string): <hidden>", "open (bool): true")
	if strings.Contains(text, "MARKER") {
		t.Error(text)
	}
}

func TestDescribeMethods(t *testing.T) {
	var (
		flush = kin.NewMethod[UART, kin.Void, kin.Void]("flush")
		tune  = kin.NewMethod[UART, Limits, *kin.Object]("tune")
		probe = kin.NewMethod[kin.Class, string, *UART]("probe")
	)
	pass := func(u *UART, ctx context.Context, c *Chardev, next kin.Func[UART, *Chardev, bool]) (bool, error) {
		return next(u, ctx, c)
	}
	base, err := kin.Subclass(uartClass, "base-uart", func(c *kin.Def[UART]) {
		c.Abstract()
		c.UserCreatable()
		c.Require(flush)
		c.Optional(tune)
		c.Reserve("later")
		kin.Implement(c.Meta(), probe, func(*kin.Class, context.Context, string) (*UART, error) { return nil, nil })
	})
	if err != nil {
		t.Fatal(err)
	}
	defer base.Dispose()
	load, err := kin.BeginLoad(t.Context(), kin.ModuleSpec{ID: "modem", Version: "1.0.0"})
	if err != nil {
		t.Fatal(err)
	}
	load.Define("modem", "base-uart", func(c *kin.Def[kin.Object]) {
		c.Property(kin.Stored[kin.Var[bool]]("online"))
		seam.Proxy(c, flush, func(*kin.Object, context.Context, any, any) error { return nil })
	})
	module, err := load.Commit(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer module.Unload()
	modem, err := kin.NewByName("modem")
	if err != nil {
		t.Fatal(err)
	}
	defer modem.Release()
	uart := kin.New[UART]()
	defer uart.Release()
	for _, target := range []kin.Instance{uartClass, uart, module.Classes()[0]} {
		unwrap, err := attach.Wrap(target, pass)
		if err != nil {
			t.Fatal(err)
		}
		defer unwrap()
	}
	wantLines(t, inspect.DescribeMethods(modem),
		"in modem:", "@property bool online; (TB,D)",
		"- (bool) attach:(chardev*)arg1; (SITE, in uart)", "wrapped by SITE, in uart",
		"- (void) flush; (module modem)",
		"in base-uart <user-creatable>:", "Class Methods:", "+ (uart*) probe:(string)arg1; (SITE)",
		"- (void) flush; (abstract)", "- later; (reserved)", "- (id) tune:(inspect_test.Limits)arg1; (optional)",
		"in uart:", "- (bool) attach:(chardev*)arg1; (SITE)", "wrapped by SITE", "in object:")
	wantLines(t, inspect.DescribeOwnMethods(uart), "wrapped by SITE, for this object", "wrapped by SITE", "(object ...)")
	wantLines(t, inspect.DescribeOwnMethods(modem), "in modem:", "(base-uart ...)", "(uart ...)", "(object ...)")
	wantLines(t, inspect.DescribeFields(modem), "in modem:", "online (bool): false", "in base-uart:")

	for selector, want := range map[kin.Selector]string{
		flush: "(void)m",
		tune:  "(id)m:(struct inspect_test.Limits { int Most; })arg1",
		seam.NewMethod("dial", reflect.TypeFor[*kin.Class](), reflect.TypeFor[*UART](), ""): "(uart *)m:(Class)arg1",
	} {
		m, err := objctype.ParseMethod(inspect.MethodEncoding(selector).String())
		if err != nil || !m.HasOffsets || m.Decl("m") != want {
			t.Errorf("%s: got %v, %v; want %s", selector.Name(), m, err, want)
		}
	}

	var edges []string
	for _, e := range inspect.ClassGraph(base).Edges {
		edges = append(edges, e.From+">"+e.To)
	}
	if want := []string{"user-creatable>base-uart", "base-uart>modem"}; !slices.Equal(edges, want) {
		t.Errorf("the class graph has the edges %q, want %q", edges, want)
	}
	if !slices.ContainsFunc(inspect.CountInstances(), func(c inspect.Count) bool { return c.Class == "modem" && c.Instances == 1 }) {
		t.Errorf("no modem among %v", inspect.CountInstances())
	}
}

func TestReservedSlotHasNoEncoding(t *testing.T) {
	if e := inspect.MethodEncoding(nil); e != nil || e.String() != "" {
		t.Errorf("got %v", e)
	}
}

type session struct {
	kin.Object
	token string `state:",secret"`
	copy  string
}

var _ = kin.Define[session]("session", nil)

func TestSecretStateIsHidden(t *testing.T) {
	s := kin.New[session]()
	defer s.Release()
	s.token, s.copy = "hunter2", "hunter2"
	if text := inspect.DescribeFields(s); strings.Contains(text, s.token) || !strings.Contains(text, "token") {
		t.Errorf("with the copy %q, got:\n%s", s.copy, text)
	}
}
