package web

import (
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// With Trusted Types required and no policy allowed, the browser itself
// refuses to parse a string as markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

func setSafetyHeaders(h http.Header) {
	h.Set("Content-Security-Policy", contentPolicy)
	h.Set("Cache-Control", "no-store")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("Referrer-Policy", "strict-origin") // the page's URL holds the token
	h.Set("X-Content-Type-Options", "nosniff")
}

// checkPlace refuses a request from another machine, one for another host's
// name, as DNS rebinding makes, and one from another site's page.
func (in *Inspector) checkPlace(r *http.Request) error {
	// A peer on a unix socket has no IP address.
	if peer, err := netip.ParseAddrPort(r.RemoteAddr); err == nil && !peer.Addr().IsLoopback() && len(in.options.Hosts) == 0 {
		return errors.New("the inspector answers only this machine")
	}
	host := (&url.URL{Host: r.Host}).Hostname()
	if host == "" || !isLoopback(host) && !slices.ContainsFunc(in.options.Hosts, func(h string) bool { return strings.EqualFold(strings.Trim(h, "[]"), host) }) {
		return fmt.Errorf("the inspector does not answer to the host name %.100q", host)
	}
	if origin := r.Header.Get("Origin"); origin != "" {
		if u, err := url.Parse(origin); err != nil || !strings.EqualFold(u.Host, r.Host) {
			return errors.New("the inspector does not answer pages of other origins")
		}
	}
	return nil
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsLoopback() || strings.EqualFold(host, "localhost")
}

// hasToken accepts no cookie, as a browser sends those to every port of a host.
func (in *Inspector) hasToken(r *http.Request) bool {
	matches := func(s string) bool { return subtle.ConstantTimeCompare([]byte(s), []byte(in.options.Token)) == 1 }
	scheme, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "Bearer") && matches(bearer) || matches(r.URL.Query().Get("token"))
}
