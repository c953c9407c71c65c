package classes

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"

	"github.com/kin/kin"
	"github.com/kin/kin/examples/gateway/filter"
)

// maxFiltered is the largest response that filters can rewrite.
const maxFiltered = 16 << 20

var errTooLarge = fmt.Errorf("the response is larger than the %d MiB that filters take", maxFiltered>>20)

// A Route is one entry of a [Router].
type Route struct {
	kin.Object
	Prefix  string                    `kin:"prefix,required" doc:"what the request's path starts with"`
	Strip   bool                      `kin:"strip-prefix" doc:"take the prefix off the path that the handler sees"`
	Filters kin.Links[*filter.Filter] `kin:"filters" doc:"see requests in this order, and responses in reverse"`
	Handler kin.Link[http.Handler]    `kin:"handler,required" doc:"what answers the requests"`
}

func (rt *Route) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	err := rt.Filters.Use(r.Context(), func(filters kin.Snapshot[*filter.Filter]) error {
		return rt.Handler.Use(r.Context(), func(handler http.Handler) error {
			rt.serve(w, r, filters, handler)
			return nil
		})
	})
	if err != nil {
		fail(w, http.StatusServiceUnavailable)
	}
}

func (rt *Route) serve(w http.ResponseWriter, r *http.Request, filters kin.Snapshot[*filter.Filter], handler http.Handler) {
	if rt.Strip {
		handler = stripPrefix(strings.TrimSuffix(rt.Prefix, "/"), handler)
	}
	if filters.Len() == 0 {
		handler.ServeHTTP(w, r)
	} else if err := serveFiltered(w, r, filters, handler); err != nil {
		if r.Context().Err() == nil {
			kin.Logger(rt).Error("filter failed", "err", err)
		}
		fail(w, http.StatusBadGateway)
	}
}

// serveFiltered has written nothing if it fails.
func serveFiltered(w http.ResponseWriter, r *http.Request, filters kin.Snapshot[*filter.Filter], handler http.Handler) error {
	ctx, rewrite := r.Context(), false
	request := filter.Request{Method: r.Method, Host: r.Host, Path: cleanPath(r.URL.Path), Query: r.URL.RawQuery, Client: r.RemoteAddr, Header: r.Header}
	for i := range filters.Len() {
		f := filters.At(i)
		rewrite = rewrite || filter.OnResponse.Lookup(f) != nil
		if examine := filter.OnRequest.Lookup(f); examine != nil {
			verdict, err := examine(f, ctx, request)
			if err != nil {
				return err
			}
			if verdict.Status != 0 {
				return send(w, filter.Response{Status: verdict.Status, Header: verdict.Header, Body: []byte(verdict.Body)})
			}
		}
	}
	if !rewrite {
		handler.ServeHTTP(w, r)
		return nil
	}
	response, err := record(handler, r)
	for i := filters.Len() - 1; i >= 0 && err == nil; i-- {
		if f := filters.At(i); filter.OnResponse.Lookup(f) != nil {
			response, err = filter.OnResponse.Send(ctx, f, response)
		}
	}
	if err != nil {
		return err
	}
	return send(w, response)
}

func send(w http.ResponseWriter, response filter.Response) error {
	if response.Status < 200 || response.Status > 599 {
		return fmt.Errorf("%d is not the status of a response", response.Status)
	}
	maps.Copy(w.Header(), response.Header)
	w.Header().Set("Content-Length", strconv.Itoa(len(response.Body)))
	w.WriteHeader(response.Status)
	w.Write(response.Body)
	return nil
}

// record returns the whole, uncompressed response of a handler.
func record(handler http.Handler, r *http.Request) (response filter.Response, err error) {
	r = r.Clone(r.Context())
	for _, name := range []string{"Accept-Encoding", "Range", "Upgrade"} {
		r.Header.Del(name)
	}
	if r.Method == http.MethodHead { // the length is known only once the body is rewritten
		r.Method = http.MethodGet
	}
	rec := recorder{header: http.Header{}}
	defer func() {
		if v := recover(); v == http.ErrAbortHandler { // as a proxy does when a copy fails
			err = errors.Join(rec.err, io.ErrUnexpectedEOF)
		} else if v != nil {
			panic(v)
		}
	}()
	handler.ServeHTTP(&rec, r)
	rec.WriteHeader(http.StatusOK)
	rec.header.Del("Accept-Ranges")
	return filter.Response{Status: rec.status, Header: rec.header, Body: rec.body.Bytes()}, rec.err
}

type recorder struct {
	status int
	header http.Header
	body   bytes.Buffer
	err    error
}

func (r *recorder) Header() http.Header { return r.header }

func (r *recorder) WriteHeader(status int) {
	if r.status == 0 && status >= http.StatusOK {
		r.status = status
	}
}

func (r *recorder) Write(p []byte) (int, error) {
	r.WriteHeader(http.StatusOK)
	if r.body.Len()+len(p) > maxFiltered {
		r.err = errTooLarge
		return 0, r.err
	}
	return r.body.Write(p)
}
