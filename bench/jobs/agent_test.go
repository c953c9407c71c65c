//go:build unix

package jobs

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/bench/internal/must"
	"github.com/kin/kin/config"
	"github.com/kin/kin/examples/agent/classes"
)

// A client ends its counts with one sample, which an aggregator passes straight on.
const lastLine = "done:1|ms\n"

// A finishLine is an output that reports each sample.
type finishLine struct {
	kin.Object
	samples chan struct{}
}

var _ = kin.Define("finish-line", func(c *kin.Def[finishLine]) {
	c.UserCreatable()
	c.OnInit(func(f *finishLine) { f.samples = make(chan struct{}, 1000) })
})

func (f *finishLine) Push(_ context.Context, m classes.Metric) error {
	if m.Type == "ms" {
		f.samples <- struct{}{}
	}
	return nil
}

// A pipeline is an input, an aggregator and an output.
type pipeline struct {
	addr    string
	samples <-chan struct{}
	lines   func() uint64 // how many it has received
}

func agentDocument(addr string) *config.Document {
	return must.Get(config.Parse("agent.yaml", fmt.Appendf(nil, `kin: 1
objects:
  in: {type: statsd-input, network: tcp, addr: %q, out: totals}
  totals: {type: aggregator, every: 1h, out: [end]}
  end: {type: finish-line}
`, addr)))
}

func find[T any](h host, name string) T {
	t, _ := kin.As[T](must.Get(kin.Resolve(h.root, "/objects/"+name)))
	return t
}

func startAgent(h host) pipeline {
	must.Get(h.Apply(ctx, agentDocument("127.0.0.1:0")))
	in := find[*classes.StatsdInput](h, "in")
	return pipeline{in.Bound.Get(), find[*finishLine](h, "end").samples, in.Lines.Get}
}

// startPlain is the agent's pipeline with none of kin on a count's way: its own
// reader calls an aggregator, whose sums are plain Go, through an interface value.
func startPlain(b *testing.B) pipeline {
	h := newHost(b)
	samples := startAgent(h).samples
	out, lines := find[*classes.Aggregator](h, "totals"), new(atomic.Uint64)
	l := must.Get(net.Listen("tcp", "127.0.0.1:0"))
	b.Cleanup(func() { l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			go readPlain(conn, out, lines)
		}
	}()
	return pipeline{l.Addr().String(), samples, lines.Load}
}

// readPlain reads the clock, and counts, once for many lines, as the agent does.
func readPlain(conn net.Conn, out classes.Sink, lines *atomic.Uint64) {
	defer conn.Close()
	buffer := make([]byte, 64<<10)
	for kept := 0; ; {
		n, err := conn.Read(buffer[kept:])
		if err != nil {
			return
		}
		text, now, count := buffer[:kept+n], time.Now(), uint64(0)
		for end := bytes.IndexByte(text, '\n'); end >= 0; end = bytes.IndexByte(text, '\n') {
			m, err := classes.Parse(string(text[:end]), now)
			must.Do(err)
			must.Do(out.Push(ctx, m))
			text, count = text[end+1:], count+1
		}
		lines.Add(count)
		kept = copy(buffer, text)
	}
}

func (p pipeline) dial(b *testing.B, n int) (conns []net.Conn) {
	for range n {
		conn := must.Get(net.Dial("tcp", p.addr))
		b.Cleanup(func() { conn.Close() })
		conns = append(conns, conn)
	}
	return conns
}

// send writes text on each connection at once, and waits until all of it has been handled.
func (p pipeline) send(b *testing.B, conns []net.Conn, text []byte) {
	for _, conn := range conns {
		go func() {
			must.Get(conn.Write(text))
			must.Get(io.WriteString(conn, lastLine))
		}()
	}
	limit := time.After(time.Minute)
	for range conns {
		select {
		case <-p.samples:
		case <-limit:
			b.Fatal("the last line did not arrive")
		}
	}
}

// BenchmarkAgent sends counts of 1,000 series over one TCP connection a thread, to
// the agent and to plain Go in turn. It reports the median rates, in metrics a second.
func BenchmarkAgent(b *testing.B) {
	const burst = 20_000
	var text bytes.Buffer
	for i := range burst {
		fmt.Fprintf(&text, "web.requests.route%d:1|c\n", i%1000)
	}
	for _, threads := range []int{1, 2} {
		b.Run(fmt.Sprint("threads=", threads), func(b *testing.B) {
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(threads))
			pipelines := [2]pipeline{startAgent(newHost(b)), startPlain(b)}
			conns := [2][]net.Conn{pipelines[0].dial(b, threads), pipelines[1].dial(b, threads)}
			var rates [2][]float64
			for b.Loop() {
				for k, p := range pipelines {
					start := time.Now()
					p.send(b, conns[k], text.Bytes())
					rates[k] = append(rates[k], float64(threads*burst)/time.Since(start).Seconds())
				}
			}
			for k, p := range pipelines {
				await(b, "the count of lines", func() bool { return p.lines() == uint64(b.N*threads*(burst+1)) })
				slices.Sort(rates[k])
			}
			ours, plain := rates[0][b.N/2], rates[1][b.N/2]
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(ours, "kin/s")
			b.ReportMetric(plain, "plain/s")
			b.ReportMetric(ours/plain, "ratio")
		})
	}
}

// BenchmarkHandOver replaces an input that has n open connections, and then hears from each.
func BenchmarkHandOver(b *testing.B) {
	repeated(b, 100, func(b *testing.B, n int) job {
		h := newHost(b)
		p := startAgent(h)
		conns := p.dial(b, n)
		p.send(b, conns, nil)
		return func(int) {
			must.Do(h.Restart(ctx, find[*classes.StatsdInput](h, "in")))
			p.send(b, conns, nil)
		}
	})
}
