package web

import (
	"cmp"
	"context"
	"crypto/rand"
	"embed"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kin/kin/config"
	"github.com/kin/kin/internal/qom"
	"github.com/kin/kin/qmp"
)

// patience bounds connecting, and every request that is not slow.
const patience = 10 * time.Second

// Options loosen an inspector's defaults.
type Options struct {
	// Write lets whoever has the token set properties, call remote methods and
	// restart objects.
	Write bool

	// Rollback lets whoever has the token return to a document in the program's
	// history. It is independent of Write.
	Rollback bool

	// Token replaces the random token, so that a URL outlives the process.
	Token string

	// Hosts are names or addresses, without ports, by which the inspector is
	// reached besides those of loopback. Giving any admits other machines.
	Hosts []string
}

// An Inspector serves the page and its data. It is safe for concurrent use.
// It connects at the first request, and again after losing the connection. To a
// kin program it makes further connections for changes, searches and writes.
type Inspector struct {
	options Options
	connect func(context.Context) (*qmp.Client, error)
	life    context.Context
	end     context.CancelFunc

	turn    chan struct{} // held while using current; waiting for it honours a context
	current *target

	journal journal
}

// New returns an inspector of the QMP server that connect reaches, such as
// [qmp.Server.Connect] or a call of [qmp.Dial]. It closes the clients it gets.
func New(connect func(context.Context) (*qmp.Client, error), options Options) *Inspector {
	options.Token = cmp.Or(options.Token, rand.Text())
	options.Hosts = slices.Clone(options.Hosts)
	in := &Inspector{options: options, connect: connect, turn: make(chan struct{}, 1)}
	in.life, in.end = context.WithCancel(context.Background())
	in.journal.id = rand.Text()
	return in
}

// URL returns the address to open, token included, of an inspector that is
// mounted at base, such as "http://localhost:8080/debug/kin/".
func (in *Inspector) URL(base string) string {
	return strings.TrimSuffix(base, "/") + "/?token=" + url.QueryEscape(in.options.Token)
}

// Close ends its connections. Later requests fail. It is safe to call twice.
func (in *Inspector) Close() error {
	in.end()
	in.turn <- struct{}{}
	defer func() { <-in.turn }()
	if in.current != nil {
		in.current.client.Close()
	}
	return nil
}

// A target is one connection to the inspected program.
type target struct {
	qom.Source
	client  *qmp.Client
	name    string // such as "QEMU 7.2.22"
	isKin   bool
	feeding sync.Mutex // held while the journal is fed from it
	applies *qom.Cached[config.Status]
	health  *qom.Cached[qmp.HealthReport]
}

func newTarget(client *qmp.Client) *target {
	v := client.Version()
	return &target{
		Source: qom.Conn{Client: client}.Source(), client: client, name: qom.ServerName(v), isKin: qom.IsKin(v),
		applies: forPolls(client, qmp.ConfigStatus, qmp.Empty{}),
		health:  forPolls(client, qmp.ListUnhealthy, qmp.HealthArgs{Limit: 1}),
	}
}

// forPolls returns a command's result for all pages to share. It is zero if the
// server lacks the command.
func forPolls[In, Out any](client *qmp.Client, command qmp.Command[In, Out], args In) *qom.Cached[Out] {
	return qom.NewCached(pollWait, func(ctx context.Context) (Out, error) {
		result, err := command.Call(ctx, client, args)
		if errors.Is(err, qmp.CommandNotFound) {
			return result, nil
		}
		return result, err
	})
}

var errUnreachable = errors.New("cannot reach the program")

// target returns the connection, making one if need be.
func (in *Inspector) target(ctx context.Context) (*target, error) {
	select {
	case in.turn <- struct{}{}:
		defer func() { <-in.turn }()
	case <-ctx.Done():
		return nil, fmt.Errorf("%w: %w", errUnreachable, context.Cause(ctx))
	}
	if in.current != nil && in.current.client.Err() == nil {
		return in.current, nil
	}
	client, err := in.dial(ctx)
	if err != nil {
		return nil, err
	}
	in.current = newTarget(client)
	return in.current, nil
}

func (in *Inspector) dial(ctx context.Context) (*qmp.Client, error) {
	if in.life.Err() != nil {
		return nil, fmt.Errorf("%w: the inspector is closed", errUnreachable)
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	defer context.AfterFunc(in.life, cancel)()
	client, err := in.connect(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errUnreachable, err)
	}
	return client, nil
}

//go:embed static
var static embed.FS

// assetTypes is fixed because a system's table may call a script plain text,
// which browsers refuse to run.
var assetTypes = map[string]string{
	".js":  "text/javascript; charset=utf-8",
	".css": "text/css; charset=utf-8",
	".svg": "image/svg+xml",
}

// ServeHTTP goes by the last element of the path alone, so the inspector needs
// no [http.StripPrefix] and works with one too.
func (in *Inspector) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	setSafetyHeaders(w.Header())
	if err := in.checkPlace(r); err != nil {
		http.Error(w, err.Error(), http.StatusForbidden)
		return
	}
	_, name := path.Split(r.URL.Path)
	// A module cannot pass the token to its imports, and these files say
	// nothing about the program.
	if kind := assetTypes[path.Ext(name)]; kind != "" {
		serveFile(w, r, name, kind)
		return
	}
	if !in.hasToken(r) {
		w.Header().Set("WWW-Authenticate", `Bearer realm="kin inspector"`)
		http.Error(w, "The token is missing or wrong. Open the whole URL that the program printed.", http.StatusUnauthorized)
		return
	}
	switch op, isOp := operations[name]; {
	case isOp:
		in.serveOperation(w, r, op)
	case name == "":
		serveFile(w, r, "index.html", "text/html; charset=utf-8")
	case name == "metrics", name == "snapshot.json":
		in.serveSnapshot(w, r, name == "metrics")
	default:
		http.NotFound(w, r)
	}
}

func serveFile(w http.ResponseWriter, r *http.Request, name, kind string) {
	data, err := static.ReadFile("static/" + name)
	if err != nil {
		http.NotFound(w, r)
	} else if allow(w, r, http.MethodGet, http.MethodHead) {
		w.Header().Set("Content-Type", kind)
		w.Write(data)
	}
}

// allow reports whether r has one of the methods, and refuses it otherwise.
func allow(w http.ResponseWriter, r *http.Request, methods ...string) bool {
	if slices.Contains(methods, r.Method) {
		return true
	}
	w.Header().Set("Allow", strings.Join(methods, ", "))
	http.Error(w, "Use "+methods[0]+".", http.StatusMethodNotAllowed)
	return false
}
