package classes

import (
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/kin/kin"
)

// A Router gives each request to the route with the longest matching prefix.
type Router struct {
	kin.Object
	Routes kin.Children[*Route] `kin:"routes" doc:"the longest matching prefix wins, and of equal ones the first"`

	table atomic.Pointer[routeTable]
}

// A routeTable indexes one snapshot of the routes.
type routeTable struct {
	prefixTable[*Route]
	of kin.Snapshot[*Route]
}

func init() {
	kin.Define("router", func(c *kin.Def[Router]) {
		c.Doc("chooses a route by the path of the request")
		c.UserCreatable()
	})
	kin.Define("route", func(c *kin.Def[Route]) {
		c.Doc("passes the requests under one prefix through filters to a handler")
		c.UserCreatable()
		kin.Validate(c, "prefix", func(prefix string) error {
			if !strings.HasPrefix(prefix, "/") {
				return errors.New("a prefix starts with /")
			}
			return nil
		})
	})
}

func (rt *Router) index(routes kin.Snapshot[*Route]) *routeTable {
	t := rt.table.Load()
	if t == nil || t.of != routes {
		t = &routeTable{of: routes}
		for route := range routes.All() {
			t.add(route.Prefix, route)
		}
		rt.table.Store(t)
	}
	return t
}

func (rt *Router) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if clean := cleanPath(r.URL.Path); clean != r.URL.Path {
		http.Redirect(w, r, (&url.URL{Path: clean, RawQuery: r.URL.RawQuery}).String(), http.StatusTemporaryRedirect)
		return
	}
	for {
		routes := rt.Routes.Get()
		route, ok := rt.index(routes).match(r.URL.Path)
		if !ok {
			fail(w, http.StatusNotFound)
			return
		}
		if kin.TryRetain(route) {
			defer route.Release()
			route.ServeHTTP(w, r)
			return
		}
		// The route has just gone, so the list has changed.
	}
}
