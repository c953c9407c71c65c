package classes

import (
	"errors"
	"net/http"
	"net/url"
	"path"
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

// leadsOut reports whether a path would leave its route if a server behind it
// took escaped slashes for real ones, as with "/public/..%2Fprivate".
func (t *routeTable) leadsOut(route *Route, decoded string) bool {
	clean := cleanPath(decoded)
	if clean == decoded {
		return false
	}
	other, _ := t.match(clean)
	rest := path.Clean("./" + decoded[len(route.Prefix):])
	return other != route || strings.HasPrefix(rest+"/", "../")
}

func (rt *Router) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	escaped := escapedPath(r.URL)
	if clean := cleanEscapedPath(escaped); clean != escaped {
		http.Redirect(w, r, clean+(&url.URL{RawQuery: r.URL.RawQuery}).String(), http.StatusTemporaryRedirect)
		return
	}
	for {
		table := rt.index(rt.Routes.Get())
		route, ok := table.match(r.URL.Path)
		if !ok {
			fail(w, http.StatusNotFound)
			return
		}
		if table.leadsOut(route, r.URL.Path) {
			fail(w, http.StatusBadRequest)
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
