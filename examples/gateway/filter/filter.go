// Package filter declares the abstract class of the gateway's filters.
//
// Its methods take and return plain data, and it imports nothing but kin, so a
// WebAssembly module can supply a subclass. A filter implements either method,
// or both; they may be called from many goroutines at once.
package filter

import "github.com/kin/kin"

// A Filter is the abstract class "filter".
type Filter struct{ kin.Object }

// A Request is what a filter sees of a request. It must not change Header.
type Request struct {
	Method string
	Host   string
	Path   string // decoded, and without dot segments or doubled slashes
	Query  string // without the question mark
	Client string // host:port
	Header map[string][]string
}

// A Verdict is a filter's answer to a request. The zero Verdict lets it pass.
type Verdict struct {
	Status int // if not 0, the request goes no further and this is the response
	Header map[string][]string
	Body   string
}

// A Response is a whole response.
type Response struct {
	Status int
	Header map[string][]string
	Body   []byte
}

var (
	// OnRequest runs before the route's handler, first filter first.
	OnRequest = kin.NewMethod[Filter, Request, Verdict]("filter-request")

	// OnResponse rewrites the handler's response, last filter first. A route
	// with a filter that implements it holds each response in memory.
	OnResponse = kin.NewMethod[Filter, Response, Response]("filter-response")
)

func init() {
	kin.Define("filter", func(c *kin.Def[Filter]) {
		c.Doc("examines requests and rewrites responses")
		c.Abstract()
		c.Optional(OnRequest, OnResponse)
	})
}
