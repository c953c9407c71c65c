package forward_test

import (
	"encoding/json"
	"net"
	"testing"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/examples/agent/forward"
	"github.com/kin/kin/examples/agent/metric"
)

// TestLinkedIn runs the source that e2e/modules runs as a process.
func TestLinkedIn(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	server, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(err)
	defer server.Close()
	out := kin.New[forward.Forwarder]()
	out.Addr = server.Addr().String()
	must(kin.Realize(t.Context(), out))
	for i := range 100 {
		must(out.Push(t.Context(), metric.Metric{Value: float64(i)}))
	}
	must(kin.Close(t.Context(), out))

	limit := time.Now().Add(time.Minute)
	must(server.SetDeadline(limit))
	count := 0
	for count == 0 { // a dial that Close interrupts leaves an empty connection
		conn, err := server.Accept()
		must(err)
		defer conn.Close()
		must(conn.SetDeadline(limit))
		for lines := json.NewDecoder(conn); lines.More(); count++ {
			var m metric.Metric
			must(lines.Decode(&m))
			if m.Value != float64(count) {
				t.Fatalf("line %d has %v", count, m.Value)
			}
		}
	}
	if count != 100 || out.Sent.Get() != 100 {
		t.Errorf("%d metrics arrived and %d were counted; want 100", count, out.Sent.Get())
	}
}
