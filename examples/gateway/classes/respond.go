package classes

import (
	"io"
	"net/http"

	"github.com/kin/kin"
)

// A Respond gives every request the same answer.
type Respond struct {
	kin.Object
	Status      int             `kin:"status" default:"200" range:"200..599" doc:"the HTTP status"`
	Body        kin.Var[string] `kin:"body" doc:"the text of the answer"`
	ContentType string          `kin:"content-type" default:"text/plain; charset=utf-8" doc:"the media type of body"`
}

func init() {
	kin.Define("respond", func(c *kin.Def[Respond]) {
		c.Doc("gives every request the same answer")
		c.UserCreatable()
	})
}

func (rs *Respond) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", rs.ContentType)
	w.WriteHeader(rs.Status)
	io.WriteString(w, rs.Body.Get())
}
