// Package config measures how documents scale.
package config

import (
	"bytes"
	"context"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/bench/internal/must"
	"github.com/kin/kin/config"
	_ "github.com/kin/kin/examples/gateway/classes"
)

// document has about n objects: half are limiters at the top, and the rest are
// routes, each with a link to a limiter and a handler of its own.
func document(format string, n int, body string) []byte {
	head, limiter, middle, route, tail := "kin: 1\nobjects:\n", "  limit%d: {type: rate-limiter, rate: 100}\n", "  router:\n    type: router\n    routes:\n",
		"      - id: r%d\n        prefix: /r%[1]d/\n        filters: [/objects/limit%[1]d]\n        handler: {type: respond, status: 200, body: %s}\n",
		"      - {id: last, prefix: /, handler: {type: respond}}\n"
	if format == "json" {
		head, limiter, middle = `{"kin": 1, "objects": {`, `"limit%d": {"type": "rate-limiter", "rate": 100},`+"\n", `"router": {"type": "router", "routes": [`
		route = `{"id": "r%d", "prefix": "/r%[1]d/", "filters": ["/objects/limit%[1]d"], "handler": {"type": "respond", "status": 200, "body": %q}},` + "\n"
		tail = `{"id": "last", "prefix": "/", "handler": {"type": "respond"}}]}}}`
	}
	var b strings.Builder
	b.WriteString(head)
	for i := range n / 2 {
		fmt.Fprintf(&b, limiter, i)
	}
	b.WriteString(middle)
	for i := range n / 4 {
		fmt.Fprintf(&b, route, i, body)
		body = "hello"
	}
	return []byte(b.String() + tail)
}

func parse(b *testing.B, format string, text []byte) *config.Document {
	doc, err := config.Parse("bench."+format, text)
	must.Do(err)
	return doc
}

func eachSize(b *testing.B, f func(b *testing.B, n int)) {
	for _, n := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			b.ReportAllocs()
			f(b, n)
		})
	}
}

// BenchmarkCheck includes the parse.
func BenchmarkCheck(b *testing.B) {
	eachSize(b, func(b *testing.B, n int) {
		text := document("yaml", n, "hello")
		for b.Loop() {
			must.Do(config.Check(b.Context(), parse(b, "yaml", text), config.Options{}))
		}
	})
}

// BenchmarkApply includes the parse.
func BenchmarkApply(b *testing.B) {
	eachSize(b, func(b *testing.B, n int) {
		text := document("yaml", n, "hello")
		for b.Loop() {
			root := kin.NewRoot()
			_, err := config.New(root, config.Options{}).Apply(b.Context(), parse(b, "yaml", text))
			b.StopTimer()
			must.Do(err)
			must.Do(kin.Close(context.Background(), root))
			runtime.GC()
			b.StartTimer()
		}
	})
}

// BenchmarkTeardown applies an empty document.
func BenchmarkTeardown(b *testing.B) {
	eachSize(b, func(b *testing.B, n int) {
		full, empty := parse(b, "yaml", document("yaml", n, "hello")), parse(b, "yaml", []byte("kin: 1\nobjects: {}"))
		root := kin.NewRoot()
		defer kin.Close(context.Background(), root)
		manager := config.New(root, config.Options{})
		for b.Loop() {
			b.StopTimer()
			_, err := manager.Apply(b.Context(), full)
			must.Do(err)
			runtime.GC()
			b.StartTimer()
			_, err = manager.Apply(b.Context(), empty)
			must.Do(err)
		}
	})
}

// BenchmarkEdit parses and applies a file in which one value has changed. It
// reports the time of both as a multiple of that of the parse.
func BenchmarkEdit(b *testing.B) {
	for _, name := range []string{"yaml-live", "yaml-replacing", "json-live", "json-replacing"} {
		format, kind, _ := strings.Cut(name, "-")
		b.Run(name, func(b *testing.B) {
			eachSize(b, func(b *testing.B, n int) {
				texts := [][]byte{document(format, n, "one"), document(format, n, "two")}
				if kind == "replacing" {
					texts[1] = bytes.Replace(texts[0], []byte(": 200"), []byte(": 201"), 1)
				}
				root := kin.NewRoot()
				defer kin.Close(context.Background(), root)
				manager := config.New(root, config.Options{})
				_, err := manager.Apply(b.Context(), parse(b, format, texts[1]))
				must.Do(err)
				var parsing time.Duration
				for i := 0; b.Loop(); i++ {
					start := time.Now()
					doc := parse(b, format, texts[i%2])
					parsing += time.Since(start)
					if plan, err := manager.Apply(b.Context(), doc); err != nil || len(plan.Steps) != 1 {
						b.Fatal(plan, err)
					}
				}
				b.ReportMetric(float64(b.Elapsed())/float64(parsing), "x-parse")
			})
		})
	}
}
