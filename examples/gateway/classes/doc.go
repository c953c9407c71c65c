// Package classes defines the gateway's classes: http-listener, router, route,
// reverse-proxy, static-files, respond and rate-limiter. Any object that is an
// [net/http.Handler] can stand beside them.
//
// A request follows each link with Use, which holds the target, so an
// object that an apply replaces finishes its requests before it is finalized.
package classes
