package classes

import (
	"cmp"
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
	prefixTable[int]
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
		for i := range routes.Len() {
			t.add(routes.At(i).Prefix, i)
		}
		rt.table.Store(t)
	}
	return t
}

// choose returns the index of a decoded path's route, or -1 and the status to answer with.
func (t *routeTable) choose(decoded string) (route, refusal int) {
	route, ok := t.match(decoded)
	switch {
	case !ok:
		return -1, http.StatusNotFound
	case t.leadsOut(route, decoded):
		return -1, http.StatusBadRequest
	}
	return route, 0
}

// leadsOut reports whether a path would leave its route if a server behind it
// took escaped slashes for real ones, as with "/public/..%2Fprivate".
func (t *routeTable) leadsOut(route int, decoded string) bool {
	clean := cleanPath(decoded)
	if clean == decoded {
		return false
	}
	other, ok := t.match(clean)
	rest := path.Clean("./" + decoded[len(t.of.At(route).Prefix):])
	return !ok || other != route || strings.HasPrefix(rest+"/", "../")
}

func (rt *Router) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	escaped := escapedPath(r.URL)
	if clean := cleanEscapedPath(escaped); clean != escaped {
		http.Redirect(w, r, clean+(&url.URL{RawQuery: r.URL.RawQuery}).String(), http.StatusTemporaryRedirect)
		return
	}
	refusal := 0
	choose := func(routes kin.Snapshot[*Route]) (i int) {
		i, refusal = rt.index(routes).choose(r.URL.Path)
		return i
	}
	err := rt.Routes.UseOne(r.Context(), choose, func(route *Route) error {
		route.ServeHTTP(w, r)
		return nil
	})
	if err != nil {
		fail(w, cmp.Or(refusal, http.StatusServiceUnavailable))
	}
}
