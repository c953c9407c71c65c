package web

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/kin/kin"
	"github.com/kin/kin/qmp"
	"github.com/kin/kin/visit/jsonvisit"
)

type lamp struct {
	kin.Object
	Level  kin.Var[uint64] `kin:"level"`
	Label  kin.Var[string] `kin:"label"`
	Key    kin.Var[string] `kin:"key,secret"`
	warmed chan struct{}
}

// warm returns once it has both sent and received on the lamp's channel.
var warm = kin.NewMethod[lamp, kin.Void, kin.Void]("warm")

func init() {
	kin.Define("lamp", func(c *kin.Def[lamp]) {
		c.UserCreatable()
		c.OnInit(func(l *lamp) { l.warmed = make(chan struct{}) })
		kin.Implement(c, warm, func(l *lamp, _ context.Context, _ kin.Void) (kin.Void, error) {
			l.warmed <- struct{}{}
			<-l.warmed
			return kin.Void{}, nil
		})
		c.Remote(warm, "")
	})
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A fixture is an inspector of a tree that holds /lamp.
type fixture struct {
	*Inspector
	t      testing.TB
	root   *kin.Object
	lamp   *lamp
	server *qmp.Server
}

func newFixture(t testing.TB, options Options) *fixture {
	f := &fixture{t: t, root: kin.NewRoot(), lamp: kin.New[lamp]()}
	must(t, kin.Add(t.Context(), f.root, "lamp", f.lamp))
	f.server = qmp.NewServer(f.root)
	f.Inspector = New(f.server.Connect, options)
	t.Cleanup(func() {
		f.Close()
		must(t, kin.Close(context.Background(), f.root))
	})
	return f
}

// request returns a request that the inspector accepts.
func (f *fixture) request(method, name, body string) *http.Request {
	r := httptest.NewRequest(method, "http://localhost:8080/any/prefix/"+name, strings.NewReader(body))
	r.RemoteAddr = "127.0.0.1:50000"
	r.Header.Set("Authorization", "Bearer "+f.options.Token)
	return r
}

func (f *fixture) send(r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	f.ServeHTTP(w, r)
	return w
}

func (f *fixture) post(name, body string) *httptest.ResponseRecorder {
	return f.send(f.request("POST", name, body))
}

func ask[Out, In any](f *fixture, name string, in In) (out Out) {
	f.t.Helper()
	body, err := jsonvisit.Marshal(in)
	must(f.t, err)
	w := f.post(name, string(body))
	if w.Code != http.StatusOK {
		f.t.Fatalf("%s: %d %s", name, w.Code, w.Body)
	}
	must(f.t, jsonvisit.Unmarshal(w.Body.Bytes(), &out))
	return out
}

func get(t *testing.T, url string) (int, string) {
	t.Helper()
	response, err := http.Get(url)
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(body)
}
