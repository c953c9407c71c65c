package web

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/kin/kin/qmp"
	"github.com/kin/kin/visit"
	"github.com/kin/kin/visit/jsonvisit"
)

const (
	maxRequest   = 4 << 20
	slowPatience = 5 * time.Minute
)

// An operation is something that the page asks for, with JSON each way. These
// are all that it can do: no QMP command is passed through by name.
type operation struct {
	allowed func(Options) bool // nil if it always is
	refusal string             // when it is not
	timeout time.Duration
	run     func(ctx context.Context, in *Inspector, request []byte) (reply []byte, err error)
}

var operations = map[string]operation{
	"poll":      reading(session.poll),
	"rows":      reading(session.rows),
	"children":  reading(session.childPage),
	"search":    reading(session.Search),
	"find":      slow(session.Search), // for a search of values
	"graph":     slow(session.graph),
	"object":    reading(session.object),
	"classes":   reading(session.Classes),
	"class":     reading(session.Class),
	"modules":   reading(relay(listModules)),
	"draining":  reading(relay(qmp.ListDraining)),
	"health":    reading(relay(qmp.ListUnhealthy)),
	"logs":      reading(relay(qmp.ReadLogs)),
	"samples":   reading(relay(qmp.ReadMetrics)),
	"history":   reading(relay(qmp.ListHistory)),
	"overrides": reading(relay(qmp.ListOverrides)),
	"document":  slow(relay(qmp.DumpDocument)),
	"set":       writing(session.set),
	"unset":     writing(session.unset),
	"call":      writing(relay(qmp.CallMethod)),
	"restart":   writing(relay(qmp.RestartObject)),

	"plan-rollback": goingBack(session.planRollback), // a plan runs the program's checks, and loads modules
	"rollback":      goingBack(session.rollback),
}

// listModules is package wasm's, which to import would link a WebAssembly
// runtime into every inspector. Its result goes to the page as it is.
var listModules = qmp.NewCommand[qmp.Empty, visit.Node]("kin-module-list")

// A session is an inspector with the connection that one operation uses.
type session struct {
	*target
	inspector *Inspector
}

var errBadRequest = errors.New("bad request")

func reading[In, Out any](f func(session, context.Context, In) (Out, error)) operation {
	return operation{timeout: patience, run: func(ctx context.Context, in *Inspector, request []byte) ([]byte, error) {
		var args In
		if err := jsonvisit.Unmarshal(request, &args); err != nil {
			return nil, fmt.Errorf("%w: %w", errBadRequest, err)
		}
		t, err := in.target(ctx)
		if err != nil {
			return nil, err
		}
		out, err := f(session{t, in}, ctx, args)
		if err != nil {
			return nil, err
		}
		return jsonvisit.Marshal(out)
	}}
}

// slow is reading for what may take long. A client's commands run in order, so
// it gets a connection of its own, and holds up no page. Closing that cancels
// it. QEMU serves one client a socket, and must share.
func slow[In, Out any](f func(session, context.Context, In) (Out, error)) operation {
	op := reading(func(s session, ctx context.Context, args In) (Out, error) {
		if s.isKin {
			client, err := s.inspector.dial(ctx)
			if err != nil {
				return *new(Out), err
			}
			defer client.Close()
			defer context.AfterFunc(s.inspector.life, func() { client.Close() })()
			s.target = newTarget(client)
		}
		return f(s, ctx, args)
	})
	op.timeout = slowPatience
	return op
}

// writing is slow, since it runs the program's own code.
func writing[In, Out any](f func(session, context.Context, In) (Out, error)) operation {
	op := slow(f)
	op.refusal, op.allowed = "the inspector is read-only", func(o Options) bool { return o.Write }
	return op
}

func goingBack[In, Out any](f func(session, context.Context, In) (Out, error)) operation {
	op := slow(f)
	op.refusal, op.allowed = "the inspector may not roll back", func(o Options) bool { return o.Rollback }
	return op
}

func relay[In, Out any](c qmp.Command[In, Out]) func(session, context.Context, In) (Out, error) {
	return func(s session, ctx context.Context, args In) (Out, error) { return c.Call(ctx, s.client, args) }
}

func (s session) childPage(ctx context.Context, args qmp.ChildrenArgs) (qmp.Page, error) {
	pages, err := s.Children(ctx, []qmp.ChildrenArgs{args})
	if err != nil {
		return qmp.Page{}, err
	}
	return pages[0], nil
}

func (in *Inspector) serveOperation(w http.ResponseWriter, r *http.Request, op operation) {
	if !allow(w, r, http.MethodPost) {
		return
	}
	if op.allowed != nil && !op.allowed(in.options) {
		http.Error(w, op.refusal, http.StatusForbidden)
		return
	}
	request, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
	if err != nil {
		fail(w, err)
		return
	}
	ctx, cancel := withPatience(r.Context(), op.timeout)
	defer cancel()
	reply, err := op.run(ctx, in, request)
	if err != nil {
		fail(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Write(reply)
}

func withPatience(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, d, fmt.Errorf("%w: it is busy, or silent for %v", errUnreachable, d))
}

// fail answers with the error's text and a status that the page goes by.
func fail(w http.ResponseWriter, err error) {
	status := http.StatusUnprocessableEntity // the program refused
	switch _, tooLarge := errors.AsType[*http.MaxBytesError](err); {
	case tooLarge:
		status, err = http.StatusRequestEntityTooLarge, fmt.Errorf("a request is at most %d MiB", maxRequest>>20)
	case errors.Is(err, errBadRequest):
		status = http.StatusBadRequest
	case errors.Is(err, errChanged):
		status = http.StatusConflict
	case errors.Is(err, qmp.CommandNotFound):
		status = http.StatusNotImplemented
	case errors.Is(err, errUnreachable), errors.Is(err, qmp.ErrClosed):
		status = http.StatusBadGateway
	}
	http.Error(w, strings.ToValidUTF8(err.Error(), "\uFFFD"), status)
}
