package qmp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/visit"
	"github.com/kin/kin/visit/jsonvisit"
)

type login struct {
	User     string
	Password string `kin:",secret"`
}

type lamp struct {
	kin.Device
	Watts   int                    `kin:"watts" default:"40" range:"1..100" doc:"power"`
	Fade    kin.Var[time.Duration] `kin:"fade" default:"1s"`
	Label   kin.Var[string]        `kin:"label"`
	Key     kin.Var[string]        `kin:"key,secret" default:"hush"`
	Login   kin.Var[login]         `kin:"login" default:"user=u,password=hush"`
	Next    kin.Link[*lamp]        `kin:"next"`
	Group   kin.Links[*lamp]       `kin:"group"`
	Bulb    kin.Child[*lamp]       `kin:"bulb"`
	Blinked kin.Signal[blinkIn]    `kin:"blinked"`
}

type blinkIn struct {
	Times int `default:"1" range:"1.."`
}

type (
	rail  struct{ kin.Bus }
	wired struct{ kin.Device }
	flaky struct{ kin.Object }
)

var (
	blink = kin.NewMethod[lamp, blinkIn, login]("blink")
	smash = kin.NewMethod[lamp, kin.Void, kin.Void]("smash")
)

func init() {
	kin.Define[rail]("rail", nil)
	kin.Define[wired]("wired", nil)
	kin.Define("flaky", func(c *kin.Def[flaky]) {
		c.Property(kin.Computed("panics", func(*flaky) (int, error) { panic("boom") }, nil),
			kin.Computed("binary", func(*flaky) (string, error) { return "\xff", nil }, nil))
	})
	kin.Define("lamp", func(c *kin.Def[lamp]) {
		c.UserCreatable()
		c.Property(kin.Alias[string]("alias", "key"))
		c.Remote(blink, "flashes")
		kin.Implement(c, blink, func(l *lamp, _ context.Context, in blinkIn) (login, error) {
			l.Blinked.Emit(in)
			return l.Login.Get(), nil
		})
		kin.Implement(c, smash, func(*lamp, context.Context, kin.Void) (kin.Void, error) { panic("reached") })
	})
}

// A host is a tree with a client.
type host struct {
	testing.TB
	root   *kin.Object
	server *Server
	client *Client
}

func newHost(t testing.TB, specs ...string) host {
	root := kin.NewRoot()
	t.Cleanup(func() {
		if err := kin.Close(context.Background(), root); err != nil {
			t.Error(err)
		}
	})
	for _, spec := range specs {
		must(AddObject(t.Context(), root, spec))
	}
	s := NewServer(root)
	return host{t, root, s, connect(t, s)}
}

// do runs a command, and returns its result or error with single quotes for double ones.
func (h host) do(command, args string) string {
	result, err := h.client.Execute(h.Context(), command, must(jsonvisit.Parse([]byte(strings.ReplaceAll(args, "'", `"`)))))
	if e, ok := errors.AsType[*Error](err); ok {
		result = stringNode(string(e.Class) + ": " + strings.ReplaceAll(e.Desc, `"`, "'"))
	} else if err != nil {
		h.Fatal(err)
	}
	return h.show(result)
}

func (h host) show(v any) string {
	s := strings.ReplaceAll(string(must(jsonvisit.Marshal(v))), `"`, "'")
	if strings.Contains(s, "hush") {
		h.Errorf("a secret was sent: %s", s)
	}
	return s
}

func (h host) expect(command, args string, parts ...string) {
	h.Helper()
	got := h.do(command, args)
	for _, part := range parts {
		if !strings.Contains(got, part) {
			h.Errorf("%s %s:\n got %s\nwant %s", command, args, got, part)
		}
	}
}

func (h host) add(name string, o kin.Instance) {
	if err := kin.Add(h.Context(), h.root, name, o); err != nil {
		h.Fatal(err)
	}
}

func TestDevices(t *testing.T) {
	h := newHost(t)
	h.add("rail0", kin.New[rail]())
	h.add("fixed", kin.New[wired]())
	events := h.client.Subscribe(DeviceDeleted.Name())
	h.expect("device_add", `{'driver':'lamp','id':'a','bus':'rail0','watts':60}`, "{}")
	h.expect("device_add", `{'driver':'lamp'}`, "{}")
	h.expect("qom-get", `{'path':'/machine/peripheral/a','property':'parent_bus'}`, "'/rail0'")
	h.expect("qom-get", `{'path':'a','property':'realized'}`, "true")
	h.expect("device_add", `{'driver':'lamp','id':'b','bus':'rail9'}`, "DeviceNotFound")
	h.expect("device_add", `{'driver':'lamp','id':'a'}`, "GenericError")
	h.expect("device_add", `{'driver':'lamb'}`, "GenericError", "did you mean 'lamp'")
	h.expect("device_add", `{'driver':'wired'}`, "GenericError", "not user-creatable")
	h.expect("device_del", `{'id':'/fixed'}`, "GenericError", "not user-creatable")
	h.expect("device_del", `{'id':'/rail0'}`, "GenericError", "not a device")
	h.expect("device_del", `{'id':'b'}`, "DeviceNotFound")
	h.expect("device-list-properties", `{'typename':'lamp'}`, `[{'name':'watts','type':'int','description':'power','default-value':40},`)
	h.expect("device-list-properties", `{'typename':'device'}`, "GenericError")
	h.expect("device-list-properties", `{'typename':'nope'}`, "DeviceNotFound")

	h.expect("device_del", `{'id':'a'}`, "{}")
	h.expect("device_del", `{'id':'/machine/peripheral-anon/device[0]'}`, "{}")
	kin.Remove(t.Context(), kin.ChildOf(h.root, "fixed"))
	for _, want := range []DeviceDeletedData{{"a", "/machine/peripheral/a"}, {"", "/machine/peripheral-anon/device[0]"}, {"", "/fixed"}} {
		if got, _ := DeviceDeleted.Decode(must(events.Next(t.Context()))); got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestDescriptions(t *testing.T) {
	h := newHost(t, "lamp,id=a", "lamp,id=b,next=a,group.0=a", "lamp,id=c")
	h.add("flaky", kin.New[flaky]())
	h.expect("kin-describe-object", `{'path':'a'}`, `'ancestry':['lamp','device','object']`, `'state':'realized'`,
		`{'name':'watts','type':'int','doc':'power','default':'40','kind':'int'`, `'min':'1','max':'100','role':'plain','declarer':'lamp','value':40,`,
		`'live':true,'value':{'user':'u'},`, `'type':'list<link<lamp>>','kind':'list','elem':{'type':'link<lamp>','kind':'ref'},'role':'links'`,
		`{'name':'blink','doc':'flashes','declarer':'lamp','remote':true,'in':{`, `{'name':'smash','declarer':'lamp','encoding':'v`, `'signals':[{'name':'blinked'`,
		`'linked-from':[{'from':'/objects/b','property':'group','to':'/objects/a'},{'from':'/objects/b','property':'next','to':'/objects/a'}]`)
	h.expect("kin-describe-object", `{'path':'flaky'}`, "getter panicked", "not UTF-8")
	h.expect("kin-describe-class", `{'typename':'lamp'}`, `'user-creatable':true,'instances':3`, `'interfaces':['user-creatable']`, `'role':'child'`,
		`{'name':'Watts','declarer':'lamp','type':'int','encoding':`, `V_Watts`)
	h.expect("kin-describe-class", `{'typename':'user-creatable'}`, `'interface':true`)
	h.expect("kin-list-classes", `{}`, `{'name':'rail','parent':'bus','instances':0,'size':`)
	h.expect("qom-list-properties", `{'typename':'lamp'}`, `{'name':'key','type':'string'}`, `'default-value':{'user':'u'}`)
	h.expect("qom-list-get", `{'paths':['flaky','a']}`, `{'name':'panics','type':'int'}`, `{'name':'fade','type':'duration','value':'1s'}`)
	h.expect("qom-list-get", `{'paths':['a','nope']}`, "DeviceNotFound")
	h.expect("qom-get", `{'path':'a','property':'alias'}`, "secret")

	h.expect("kin-list-children", `{'path':'/objects','offset':1,'limit':1}`, `[{'name':'b','path':'/objects/b','type':'lamp','state':'realized','children':0}],'offset':1,'total':3`)
	h.expect("kin-list-children", `{'path':'/objects','from':'c'}`, `'offset':2`)
	h.expect("kin-list-children", `{'path':'/objects','offset':9}`, `'entries':[]`)
	h.expect("kin-list-children", `{'path':'/objects','from':'d'}`, "DeviceNotFound")
	h.expect("kin-list-children", `{'path':'/','limit':10001}`, "out of range")
	h.expect("kin-search", `{'text':'S/B'}`, `'name':'b'`, `'total':1`)
	h.expect("kin-search", `{'type':'device','limit':1}`, `'total':3`)
	h.expect("kin-search", `{'links':true}`, `'property':'next','to':'/objects/a'`, `'total':1`)
}

func TestEditing(t *testing.T) {
	h := newHost(t, "lamp,id=a", "lamp,id=b")
	for _, c := range [][4]string{ // property, text, value, value once unset
		{"fade", "90s", "'1m30s'", "'1s'"},
		{"label", "[x]", "'[x]'", "''"},
		{"login", "user=v", "{'user':'v'}", "{'user':'u'}"},
		{"login", ` {"user":"w"}`, "{'user':'w'}", "{'user':'u'}"},
		{"next", "b", "'/objects/b'", "''"},
		{"group", "b", "['/objects/b']", "[]"},
	} {
		name := fmt.Sprintf(`{'path':'a','property':'%s'}`, c[0])
		must(SetText.Call(t.Context(), h.client, SetTextArgs{"a", c[0], c[1]}))
		h.expect("qom-get", name, c[2])
		h.expect("kin-unset", name, "{}")
		h.expect("qom-get", name, c[3])
	}
	h.expect("kin-set-text", `{'path':'a','property':'fade','text':'soon'}`, "expected a duration")
	h.expect("kin-set-text", `{'path':'a','property':'login','text':'{hush'}`, "invalid JSON at line 1, column 2")
	h.expect("qom-set", `{'path':'a','property':'key','value':['hush']}`, "GenericError")
	h.expect("qom-set", `{'path':'a','property':'bulb','value':''}`, "read-only")
	h.expect("kin-add-text", `{'spec':'lamp,id=d,watts=0x10','device':true}`, "'/machine/peripheral/d'")
	h.expect("kin-add-text", `{'spec':'lamp,id=e,key=a,hush'}`, "item 4 is not KEY=VALUE")
	h.expect("qom-set", `{'path':'a','property':'next','value':'b'}`, "{}")
	h.expect("object-del", `{'id':'b'}`, "GenericError", "/objects/a")
	h.expect("object-del", `{'id':'a/next'}`, "GenericError")

	h.expect("kin-call", `{'path':'a','method':'blink'}`, "{'user':'u'}")
	h.expect("kin-call", `{'path':'a','method':'blink','input':{'times':0}}`, "out of range")
	h.expect("kin-call", `{'path':'a','method':'blank'}`, "did you mean 'blink'")
	h.expect("kin-call", `{'path':'a','method':'smash'}`, "not marked remote")
}

func TestWatch(t *testing.T) {
	const (
		fade    = "{'kind':'value','path':'/objects/a','name':'fade','value':'2s'}"
		key     = "{'kind':'value','path':'/objects/a','name':'key'}"
		alias   = "{'kind':'value','path':'/objects/a','name':'alias'}"
		login   = "{'kind':'value','path':'/objects/a','name':'login','value':{'user':'v'}}"
		next    = "{'kind':'value','path':'/objects/a','name':'next','value':'/objects/b'}"
		added   = "{'kind':'added','path':'/objects/b','type':'lamp'}"
		removed = "{'kind':'removed','path':'/objects/a','type':'lamp'}"
	)
	h := newHost(t, "lamp,id=a")
	watches := map[*Watch][]string{}
	for args, want := range map[WatchArgs][]string{
		{Path: "a", Property: "fade", Initial: true}: {strings.Replace(fade, "2s", "1s", 1), fade},
		{Path: "a", Signal: "blinked"}:               {"{'kind':'signal','path':'/objects/a','name':'blinked','value':{'times':3}}"},
		{Path: "a"}:                                  {fade, key, alias, login, next},
		{Path: "/objects"}:                           {added},
		{Path: "/", Subtree: true}:                   {strings.Replace(fade, "}", ",'old':'1s'}", 1), key, login, added, "{'kind':'state','path':'/objects/b','state':'realized'}", next},
	} {
		watches[must(h.client.Watch(t.Context(), args))] = append(want, removed)
	}
	h.do("qom-set", `{'path':'a','property':'fade','value':'2s'}`)
	h.do("qom-set", `{'path':'a','property':'key','value':'hush!'}`)
	h.do("qom-set", `{'path':'a','property':'login','value':{'user':'v','password':'hush'}}`)
	h.do("object-add", `{'qom-type':'lamp','id':'b'}`)
	h.do("qom-set", `{'path':'a','property':'next','value':'b'}`)
	h.do("kin-call", `{'path':'a','method':'blink','text':'times=3'}`)
	h.do("object-del", `{'id':'a'}`)
	for w, want := range watches {
		var got []string
		for len(got) == 0 || got[len(got)-1] != removed {
			// When "realized" falls is no concern here.
			if c := must(w.Next(t.Context())); c.Name != "realized" && c.State != "unrealized" {
				got = append(got, h.show(c))
			}
		}
		if w.Close(); fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("\n got %v\nwant %v", got, want)
		}
	}
	h.expect("kin-watch", `{'id':'x','path':'b','property':'faed'}`, "did you mean 'fade'")
	h.expect("kin-watch", `{'id':'x','path':'b','signal':'fade'}`, "not a signal")
	h.expect("kin-unwatch", `{'id':'x'}`, "no watch")
}

func TestStalledWatcherNeverBlocksASetter(t *testing.T) {
	h := newHost(t, "lamp,id=a")
	near, far := net.Pipe()
	defer near.Close()
	go h.server.ServeConn(t.Context(), far)
	go io.WriteString(near, `{"execute":"qmp_capabilities"}{"execute":"kin-watch","arguments":{"id":"w","path":"a","property":"label"}}`)
	in := newFramer(near, MaxReplySize, MaxTokens)
	for range 3 {
		must(in.next(nil))
	}
	l, _ := kin.As[*lamp](must(kin.Resolve(h.root, "a")))
	const sets = 4 * MaxBacklog / (16 << 10)
	for i := range sets {
		l.Label.Set(fmt.Sprint(i, strings.Repeat("x", 16<<10)))
	}
	for held := 0; !strings.Contains(string(must(in.next(nil))), "KIN_GAP"); held++ {
		if held > sets/2 {
			t.Fatal("the backlog is not bounded")
		}
	}
}

func TestManyClientsEditOneTree(t *testing.T) {
	h := newHost(t)
	class := must(kin.Lookup("lamp"))
	before := class.Instances()
	must(h.client.Watch(t.Context(), WatchArgs{Path: "/", Subtree: true}))
	var wg sync.WaitGroup
	for g := range 8 {
		mine := h
		mine.client = connect(t, h.server)
		wg.Go(func() {
			for range 25 {
				mine.expect("object-add", fmt.Sprintf(`{'qom-type':'lamp','id':'l%d'}`, g), "{}")
				mine.do("kin-describe-object", fmt.Sprintf(`{'path':'l%d'}`, (g+1)%8))
				mine.do("kin-set-text", fmt.Sprintf(`{'path':'l%d','property':'fade','text':'2s'}`, (g+2)%8))
				mine.expect("object-del", fmt.Sprintf(`{'id':'l%d'}`, g), "{}")
			}
		})
	}
	wg.Wait()
	// One that another client held at its deletion is finalized in the background.
	for end := time.Now().Add(time.Minute); len(kin.Draining(h.root)) > 0 && time.Now().Before(end); {
		time.Sleep(time.Millisecond)
	}
	if left := class.Instances() - before; left != 0 {
		t.Errorf("%d objects leaked", left)
	}
}

func FuzzCommands(f *testing.F) {
	f.Add("qom-set", `{"path":"a","property":"login","value":{"user":"v"}}`)
	f.Add("kin-add-text", `{"spec":"lamp,id=b,group.0=a,fade=1s"}`)
	f.Add("kin-search", `{"text":"a","offset":1,"links":true}`)
	f.Add("kin-call", `{"path":"/objects/a","method":"blink","text":"times=2"}`)
	f.Add("kin-watch", `{"id":"w","path":"a","property":"next"}`)
	f.Add("device_add", `{"driver":"lamp","bus":"a","next":"/"}`)
	f.Fuzz(func(t *testing.T, command, args string) {
		n, err := jsonvisit.Parse([]byte(args))
		if err != nil || n.Kind != visit.NodeMap || strings.Contains(command+args, "panicked") {
			return
		}
		h := newHost(t, "lamp,id=a")
		if _, err := h.client.Execute(t.Context(), command, n); errors.Is(err, ErrClosed) || strings.Contains(fmt.Sprint(err), "panicked") {
			t.Fatal(err)
		}
		h.expect("qom-get", `{'path':'/','property':'type'}`, "container")
	})
}

type shelf struct {
	kin.Object
	Items kin.Links[*kin.Object]    `kin:"items"`
	Parts kin.Children[*kin.Object] `kin:"parts"`
	Seen  kin.Links[*kin.Object]    `kin:"seen,weak"`
}

var _ = kin.Define[shelf]("shelf", nil)

func TestSubtreeWatchCountsRemovalsFromALongList(t *testing.T) {
	h, s := newHost(t), kin.New[shelf]()
	h.add("shelf", s)
	var parts []kin.Instance
	for i := range maxWatchedItems + 3 {
		parts = append(parts, kin.New[kin.Container]())
		if err := kin.Add(t.Context(), s, "parts[*]", parts[i]); err != nil {
			t.Fatal(err)
		}
	}
	if err := s.Seen.Set(slices.Concat(parts, parts)...); err != nil {
		t.Fatal(err)
	}
	watch := must(h.client.Watch(t.Context(), WatchArgs{Path: "/", Subtree: true}))
	for i, want := range []string{"parts 102 0, seen 204 0", "parts 101 0, seen 202 0", "parts 0 100, seen 200 0"} {
		if err := kin.Remove(t.Context(), parts[50+i]); err != nil {
			t.Fatal(err)
		}
		var got []string
		for len(got) < 2 {
			if c := must(watch.Next(t.Context())); c.Kind == ChangeValue {
				got = append(got, fmt.Sprint(c.Name, " ", c.Length, " ", len(cmp.Or(c.Value, new(visit.Node)).Items)))
				if c.Old != nil {
					t.Errorf("the old value of %s was %s", c.Name, h.show(c.Old))
				}
			}
		}
		if slices.Sort(got); strings.Join(got, ", ") != want {
			t.Errorf("got the lengths and items %q, want %q", got, want)
		}
	}
}

func TestSubtreeWatchCountsALongList(t *testing.T) {
	h, s := newHost(t, "lamp,id=a", "lamp,id=b"), kin.New[shelf]()
	if err := kin.Add(t.Context(), h.root, "shelf", s); err != nil {
		t.Fatal(err)
	}
	subtree := must(h.client.Watch(t.Context(), WatchArgs{Path: "/", Subtree: true}))
	property := must(h.client.Watch(t.Context(), WatchArgs{Path: "/shelf", Property: "items"}))
	item := []kin.Instance{must(kin.Resolve(h.root, "a"))}
	for n, length := range map[int]int{maxWatchedItems: 0, maxWatchedItems + 1: maxWatchedItems + 1} {
		if err := s.Items.Set(slices.Repeat(item, n)...); err != nil {
			t.Fatal(err)
		}
		if c := must(subtree.Next(t.Context())); c.Length != length || (c.Value == nil) != (length > 0) {
			t.Errorf("of %d items, the subtree's watch said %.100s", n, h.show(c))
		}
		if c := must(property.Next(t.Context())); c.Value == nil || len(c.Value.Items) != n {
			t.Errorf("of %d items, the property's watch said %.100s", n, h.show(c))
		}
	}
	long := slices.Repeat(item, 2*maxWatchedItems)
	var splices []string
	for _, items := range [][]kin.Instance{long, slices.Insert(slices.Clone(long), 5, kin.Instance(must(kin.Resolve(h.root, "b")))), long} {
		if err := s.Items.Set(items...); err != nil {
			t.Fatal(err)
		}
		c := Change{}
		for c.Name != "items" {
			c = must(subtree.Next(t.Context()))
		}
		splices = append(splices, h.show(c.Splice))
	}
	if got := fmt.Sprint(splices[1:]); got != "[{'at':5,'removed':0,'added':['/objects/b']} {'at':5,'removed':1,'added':[]}]" {
		t.Errorf("the edits were %s", got)
	}
}
