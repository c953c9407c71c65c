// Package classes defines the gateway's classes: http-listener, router, route,
// reverse-proxy, static-files, respond and rate-limiter. Any object that is an
// [net/http.Handler] can stand beside them.
//
// A request holds a reference to each object that it passes through, so an
// object that an apply replaces finishes its requests before it is finalized.
package classes
