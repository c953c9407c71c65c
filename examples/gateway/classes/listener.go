package classes

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"strings"

	"github.com/kin/kin"
	"github.com/kin/kin/socket/sockethttp"
	"github.com/kin/kin/visit"
)

// A Listener serves HTTP at one address.
type Listener struct {
	kin.Object
	Addr     string                 `kin:"addr,required" doc:"host:port to listen at, or systemd:NAME; port 0 picks a free one"`
	Handler  kin.Link[http.Handler] `kin:"handler,required" doc:"what answers the requests"`
	MaxBody  visit.Size             `kin:"max-body" range:"..1E" doc:"the largest request body; 0 for no limit"`
	Cert     string                 `kin:"cert" doc:"PEM certificate chain, to serve HTTPS"`
	Key      string                 `kin:"key,secret" doc:"PEM private key of cert"`
	Bound    kin.Var[string]        `kin:"bound,readonly" doc:"the address that it listens at"`
	Requests kin.Counter            `kin:"requests" doc:"how many requests it has received"`
}

func init() {
	kin.Define("http-listener", func(c *kin.Def[Listener]) {
		c.Doc("serves HTTP at one address")
		c.UserCreatable()
		kin.Validate(c, "addr", func(addr string) error {
			_, port, err := net.SplitHostPort(addr)
			if err == nil && !strings.HasPrefix(addr, "systemd:") {
				_, err = net.LookupPort("tcp", port)
			}
			return err
		})
		c.OnRealize((*Listener).listen)
	})
}

func (l *Listener) listen(context.Context) error {
	var secure *tls.Config
	if l.Cert != "" || l.Key != "" {
		pair, err := tls.X509KeyPair([]byte(l.Cert), []byte(l.Key))
		if err != nil {
			return err
		}
		secure = &tls.Config{Certificates: []tls.Certificate{pair}}
	}
	addr, err := sockethttp.Listen(l, "tcp", l.Addr, http.HandlerFunc(l.serve), secure)
	if err != nil {
		return err
	}
	return l.Bound.Set(addr.String())
}

func (l *Listener) serve(w http.ResponseWriter, r *http.Request) {
	l.Requests.Add(1)
	err := l.Handler.Use(r.Context(), func(handler http.Handler) error {
		switch limit := int64(l.MaxBody); {
		case limit > 0 && r.ContentLength > limit:
			fail(w, http.StatusRequestEntityTooLarge)
		case limit > 0 && r.ContentLength < 0:
			http.MaxBytesHandler(handler, limit).ServeHTTP(w, r)
		default:
			handler.ServeHTTP(w, r)
		}
		return nil
	})
	if err != nil {
		fail(w, http.StatusServiceUnavailable)
	}
}

// fail answers with a status and its standard text.
func fail(w http.ResponseWriter, status int) { http.Error(w, http.StatusText(status), status) }
