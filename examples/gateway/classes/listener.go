package classes

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"

	"github.com/kin/kin"
	"github.com/kin/kin/visit"
)

// A Listener serves HTTP at one address.
type Listener struct {
	kin.Object
	Addr    string                 `kin:"addr,required" doc:"host:port to listen at; port 0 picks a free one"`
	Handler kin.Link[http.Handler] `kin:"handler,required" doc:"what answers the requests"`
	MaxBody visit.Size             `kin:"max-body" range:"..1E" doc:"the largest request body; 0 for no limit"`
	Cert    string                 `kin:"cert" doc:"PEM certificate chain, to serve HTTPS"`
	Key     string                 `kin:"key,secret" doc:"PEM private key of cert"`
	Bound   kin.Var[string]        `kin:"bound,readonly" doc:"the address that it listens at"`

	tls  *tls.Config
	port *port
}

func init() {
	kin.Define("http-listener", func(c *kin.Def[Listener]) {
		c.Doc("serves HTTP at one address")
		c.UserCreatable()
		kin.Validate(c, "addr", func(addr string) error {
			_, port, err := net.SplitHostPort(addr)
			if err == nil {
				_, err = net.LookupPort("tcp", port)
			}
			return err
		})
		c.OnHandOver((*Listener).inherit)
		c.OnRealize((*Listener).listen)
		c.OnUnrealize(func(l *Listener, ctx context.Context) error { return l.port.leave(ctx, l) })
	})
}

// inherit takes the old listener's port, even one that the system picked.
func (l *Listener) inherit(_ context.Context, old *Listener) error {
	if l.Addr == old.Addr {
		l.port = old.port
	}
	return nil
}

// bind opens a port. If a listener that the same change removes has the number,
// under whatever name and spelling, the two share it.
func (l *Listener) bind(ctx context.Context) (*port, error) {
	socket, err := new(net.ListenConfig).Listen(ctx, "tcp", l.Addr)
	if err != nil {
		addr, unresolved := net.ResolveTCPAddr("tcp", l.Addr)
		if unresolved != nil {
			return nil, err
		}
		for o := range kin.Walk(kin.Root(l)) {
			old, ok := kin.As[*Listener](o)
			if !ok || !kin.Leaving(old) || old.port.address().Port != addr.Port {
				continue
			}
			if sameAddress(addr, old.port.address()) {
				if old.port.join(l) {
					return old.port, nil
				}
			} else if beside, refused := listenBeside(ctx, l.Addr, old.port.Listener); refused == nil {
				return newPort(beside, kin.Logger(l), l), nil
			}
		}
		return nil, err
	}
	return newPort(socket, kin.Logger(l), l), nil
}

func sameAddress(a, b *net.TCPAddr) bool {
	everywhere := func(ip net.IP) bool { return ip == nil || ip.IsUnspecified() }
	return a.Port == b.Port && a.Zone == b.Zone && (a.IP.Equal(b.IP) || everywhere(a.IP) && everywhere(b.IP))
}

func (l *Listener) listen(ctx context.Context) (err error) {
	if l.Cert != "" || l.Key != "" {
		pair, err := tls.X509KeyPair([]byte(l.Cert), []byte(l.Key))
		if err != nil {
			return err
		}
		l.tls = &tls.Config{Certificates: []tls.Certificate{pair}, NextProtos: []string{"h2", "http/1.1"}}
	}
	// The old listener answers until it is unrealized, which is after the commit.
	if l.port == nil || !l.port.join(l) {
		if l.port, err = l.bind(ctx); err != nil {
			return err
		}
	}
	kin.Go(l, func(context.Context) error { l.port.open(); return nil })
	return l.Bound.Set(l.port.Addr().String())
}

func (l *Listener) tlsConfig() *tls.Config { return l.tls }

func (l *Listener) serve(w http.ResponseWriter, r *http.Request) bool {
	handler, held := l.Handler.Acquire()
	if held == nil {
		return false
	}
	defer held.Release()
	switch limit := int64(l.MaxBody); {
	case l.tls != nil && r.TLS == nil: // a connection from before there was a certificate
		w.Header().Set("Connection", "close")
		fail(w, http.StatusMisdirectedRequest)
	case limit > 0 && r.ContentLength > limit:
		fail(w, http.StatusRequestEntityTooLarge)
	case limit > 0 && r.ContentLength < 0:
		http.MaxBytesHandler(handler, limit).ServeHTTP(w, r)
	default:
		handler.ServeHTTP(w, r)
	}
	return true
}
