package query

import (
	"strings"
	"testing"

	"github.com/kin/kin/visit/jsonvisit"
)

func TestWithoutValue(t *testing.T) {
	long := strings.Repeat("İ", 100)
	for _, c := range []struct{ search, value, rest, excerpt string }{
		{"API 80", `"/api/"`, "80", "/api/"},
		{"80 x-id", `{"X-Id": [1, 8080]}`, "", "X-Id"},
		{"ab", `["a", "b"]`, "ab", ""},
		{"needle", `"` + long + `Needle"`, "", "…" + long[:24] + "Needle"},
		{"needle", `"needle` + long + `"`, "", "needle" + long[:148] + "…"},
	} {
		n, err := jsonvisit.Parse([]byte(c.value))
		if err != nil {
			t.Fatal(err)
		}
		rest, excerpt := Parse(c.search).WithoutValue(&n)
		if strings.Join(rest, " ") != c.rest || excerpt != c.excerpt {
			t.Errorf("%q in %s: left %q, with the excerpt %q", c.search, c.value, rest, excerpt)
		}
	}
}
