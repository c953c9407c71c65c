package web

import (
	"io/fs"
	"net/http"
	"regexp"
	"strings"
	"testing"
)

func TestGuards(t *testing.T) {
	header := func(name, value string) func(*http.Request) {
		return func(r *http.Request) { r.Header.Set(name, value) }
	}
	host := func(name string) func(*http.Request) { return func(r *http.Request) { r.Host = name } }
	fromAfar := func(r *http.Request) { r.RemoteAddr = "192.0.2.1:50000" }
	const token = "the token"
	named := []string{"admin.example", "[2001:db8::1]"}
	for name, c := range map[string]struct {
		hosts  []string
		change func(*http.Request)
		status int
	}{
		"no token":      {nil, header("Authorization", ""), 401},
		"empty token":   {nil, header("Authorization", "Bearer "), 401},
		"wrong token":   {nil, header("Authorization", "Bearer the"), 401},
		"in the query":  {nil, func(r *http.Request) { r.Header, r.URL.RawQuery = nil, "token=the+token" }, 200},
		"in a cookie":   {nil, func(r *http.Request) { r.Header = http.Header{"Cookie": {"token=" + token}} }, 401},
		"IPv4":          {nil, host("127.0.0.1:1"), 200},
		"IPv6":          {nil, host("[::1]:1"), 200},
		"other host":    {nil, host("admin.example:8080"), 403},
		"look-alike":    {nil, host("localhost.example"), 403},
		"no host":       {nil, host(""), 403},
		"named host":    {named, host("Admin.Example:8080"), 200},
		"named address": {named, host("[2001:db8::1]:8080"), 200},
		"unnamed host":  {named, host("www.example"), 403},
		"empty name":    {[]string{""}, host(""), 403},
		"own origin":    {nil, header("Origin", "http://localhost:8080"), 200},
		"other port":    {nil, header("Origin", "http://localhost:8081"), 403},
		"null origin":   {nil, header("Origin", "null"), 403},
		"other machine": {nil, fromAfar, 403},
		"admitted":      {named, fromAfar, 200},
		"unix socket":   {nil, func(r *http.Request) { r.RemoteAddr = "@" }, 200},
	} {
		f := newFixture(t, Options{Token: token, Hosts: c.hosts})
		for _, r := range []*http.Request{
			f.request("GET", "", ""), f.request("GET", "metrics", ""), f.request("GET", "snapshot.json", ""), f.request("POST", "classes", "{}"),
		} {
			c.change(r)
			w := f.send(r)
			if w.Code != c.status || c.status != 200 && strings.Contains(w.Body.String(), "lamp") {
				t.Errorf("%s: %s: %d %.80s, want %d", name, r.URL.Path, w.Code, w.Body, c.status)
			}
			if !strings.HasPrefix(w.Header().Get("Content-Security-Policy"), "default-src 'none';") {
				t.Errorf("%s: %s: no content policy", name, r.URL.Path)
			}
		}
	}
}

func TestTokensDiffer(t *testing.T) {
	a, b := New(nil, Options{}).URL(""), New(nil, Options{}).URL("")
	if a == b || len(a) < len("/?token=")+26 {
		t.Errorf("URLs %s and %s", a, b)
	}
}

func TestWritingIsOffByDefault(t *testing.T) {
	f := newFixture(t, Options{})
	must(t, f.lamp.Level.Set(1))
	for name, body := range map[string]string{
		"set":     `{"path": "/lamp", "property": "level", "text": "2"}`,
		"unset":   `{"path": "/lamp", "property": "level"}`,
		"call":    `{"path": "/lamp", "method": "warm"}`,
		"restart": `{"path": "/lamp"}`,
	} {
		if w := f.post(name, body); w.Code != http.StatusForbidden || f.lamp.Level.Get() != 1 {
			t.Errorf("%s: %d %s", name, w.Code, w.Body)
		}
	}
}

func TestFilesAreSelfContained(t *testing.T) {
	f := newFixture(t, Options{})
	var (
		forbidden = regexp.MustCompile(`innerHTML|outerHTML|insertAdjacentHTML|document\.write|\beval\(|https?://[\w.]+`)
		reference = regexp.MustCompile(`(?:from '\./|(?:src|href)=")([\w.]+)`)
	)
	files, err := fs.Glob(static, "static/*")
	must(t, err)
	for _, file := range files {
		data, _ := static.ReadFile(file)
		for _, word := range forbidden.FindAllString(string(data), -1) {
			if word != "http://www.w3.org" { // SVG's namespace, which is not fetched
				t.Errorf("%s has %s", file, word)
			}
		}
		for _, m := range reference.FindAllStringSubmatch(string(data), -1) {
			if w := f.send(f.request("GET", m[1], "")); w.Code != http.StatusOK {
				t.Errorf("%s needs %s: %d", file, m[1], w.Code)
			}
		}
	}
}
