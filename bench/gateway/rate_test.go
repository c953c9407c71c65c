// Package gateway compares examples/gateway with handlers wired by hand, and
// its reload with Caddy's. All traffic stays on loopback.
package gateway

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/bench/internal/must"
	"github.com/kin/kin/config"
	"github.com/kin/kin/examples/gateway/classes"
)

// start applies a document, and returns its manager and the address of the listener "public".
func start(b *testing.B, name, text string) (*kin.Object, *config.Manager, string) {
	root := kin.NewRoot()
	b.Cleanup(func() { kin.Close(context.Background(), root) })
	manager := config.New(root, config.Options{})
	doc, err := config.Parse(name, []byte(text))
	must.Do(err)
	_, err = manager.Apply(b.Context(), doc)
	must.Do(err)
	o, err := kin.Resolve(root, "/objects/public")
	must.Do(err)
	listener, _ := kin.As[*classes.Listener](o)
	return root, manager, listener.Bound.Get()
}

type connection struct {
	net.Conn
	replies *bufio.Reader
}

func dial(b *testing.B, address string) connection {
	conn, err := net.Dial("tcp", address)
	must.Do(err)
	b.Cleanup(func() { conn.Close() })
	return connection{conn, bufio.NewReader(conn)}
}

func (c connection) get(path string) (string, error) {
	if _, err := io.WriteString(c, "GET "+path+" HTTP/1.1\r\nHost: bench\r\n\r\n"); err != nil {
		return "", err
	}
	response, err := http.ReadResponse(c.replies, nil)
	if err != nil {
		return "", err
	}
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

// byHand is the gateway of BenchmarkRate without kin.
func byHand() http.Handler {
	hello := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.WriteHeader(http.StatusOK)
		io.WriteString(w, "hello")
	}
	const rate = 1e9
	var mu sync.Mutex
	tokens, last := float64(rate), time.Now()
	mux := http.NewServeMux()
	mux.HandleFunc("/", hello)
	mux.HandleFunc("/limited/", func(w http.ResponseWriter, r *http.Request) {
		now := time.Now()
		mu.Lock()
		tokens, last = min(rate, tokens+now.Sub(last).Seconds()*rate)-1, now
		ok := tokens >= 0
		mu.Unlock()
		if !ok {
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		hello(w, r)
	})
	return mux
}

// BenchmarkRate alternates short bursts of keep-alive requests between the two
// servers, so that both meet the same noise.
func BenchmarkRate(b *testing.B) {
	_, _, address := start(b, "bench.yaml", `
kin: 1
objects:
  public: {type: http-listener, addr: "127.0.0.1:0", handler: router}
  router:
    type: router
    routes:
      - {id: limited, prefix: /limited/, filters: [{type: rate-limiter, rate: 1000000000}], handler: {type: respond, body: hello}}
      - {id: hello, prefix: /, handler: {type: respond, body: hello}}
`)
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	must.Do(err)
	server := http.Server{Handler: byHand(), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	go server.Serve(socket)
	defer server.Close()

	const clients, burst = 8, 100
	var connections [2][]connection
	for range clients {
		connections[0], connections[1] = append(connections[0], dial(b, address)), append(connections[1], dial(b, socket.Addr().String()))
	}
	for name, path := range map[string]string{"respond": "/", "limited": "/limited/"} {
		b.Run(name, func(b *testing.B) {
			var spent [2]time.Duration
			for b.Loop() {
				for side := range connections {
					began := time.Now()
					var wg sync.WaitGroup
					for _, c := range connections[side] {
						wg.Go(func() {
							for range burst {
								if body, err := c.get(path); body != "hello" {
									b.Error(fmt.Sprint(body, err))
									return
								}
							}
						})
					}
					wg.Wait()
					spent[side] += time.Since(began)
				}
			}
			requests := float64(b.N * clients * burst)
			b.ReportMetric(requests/spent[0].Seconds(), "kin-req/s")
			b.ReportMetric(requests/spent[1].Seconds(), "by-hand-req/s")
			b.ReportMetric(float64(spent[1])/float64(spent[0]), "ratio")
		})
	}
}
