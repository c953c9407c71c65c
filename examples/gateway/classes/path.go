package classes

import (
	"net/http"
	"net/url"
	"path"
	"strings"
)

// Routes match the decoded path, so that no spelling gets round a filter. What
// the gateway passes on keeps the client's escapes: "%2F" is data, and "/" is not.

// escapedPath is u.EscapedPath, except that it keeps an escaped slash even if
// the client left a character such as "|" unescaped.
func escapedPath(u *url.URL) string {
	escaped := u.EscapedPath()
	if u.RawPath == "" || u.RawPath == escaped {
		return escaped
	}
	segments := strings.Split(u.RawPath, "/")
	for i, segment := range segments {
		decoded, _ := url.PathUnescape(segment) // the server has checked it
		segments[i] = url.PathEscape(decoded)
	}
	return strings.Join(segments, "/")
}

// cleanPath removes dot segments and doubled slashes, with which a request
// could match one route and reach what another route's filters guard.
func cleanPath(p string) string {
	if p == "" {
		return "/"
	}
	if !strings.Contains(p, "//") && !strings.Contains(p, "/.") {
		return p
	}
	clean := path.Clean(p)
	if strings.HasSuffix(p, "/") && clean != "/" {
		clean += "/"
	}
	return clean
}

// cleanEscapedPath is cleanPath for a path in which dots may be escaped.
func cleanEscapedPath(p string) string {
	if !strings.Contains(p, "%") {
		return cleanPath(p)
	}
	segments := strings.Split(p, "/")
	for i, segment := range segments {
		decoded, _ := url.PathUnescape(segment)
		if decoded == "." || decoded == ".." {
			segments[i] = decoded
		}
	}
	return cleanPath(strings.Join(segments, "/"))
}

// stripPrefix is [http.StripPrefix] for a prefix that may be escaped in any way.
func stripPrefix(prefix string, h http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		rest, ok := strings.CutPrefix(r.URL.Path, prefix)
		if !ok {
			fail(w, http.StatusNotFound)
			return
		}
		escaped := escapedPath(r.URL)
		for range len(prefix) {
			if escaped[0] == '%' {
				escaped = escaped[len("%2F"):]
			} else {
				escaped = escaped[1:]
			}
		}
		stripped, u := *r, *r.URL
		stripped.URL, u.Path, u.RawPath = &u, rest, escaped
		h.ServeHTTP(w, &stripped)
	})
}
