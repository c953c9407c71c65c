// Package qmp_test times kin's QMP server beside QEMU's. Each is a process of
// its own on a unix socket, and one minimal client drives both.
package qmp_test

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"testing"

	"github.com/kin/kin/internal/hosttest"
)

func BenchmarkSequential(b *testing.B) {
	servers := []struct{ name, socket string }{
		{"kin", hosttest.Kin(b, hosttest.Build(b, "internal/twin"))},
		{"qemu", hosttest.QEMU(b, "none")},
	}
	for _, op := range []struct {
		name     string
		requests []string
	}{
		{"qom-get", []string{`{"execute":"qom-get","arguments":{"path":"/objects/kept","property":"identity"}}`}},
		{"object-add+del", []string{
			`{"execute":"object-add","arguments":{"qom-type":"authz-simple","id":"x","identity":"fred"}}`,
			`{"execute":"object-del","arguments":{"id":"x"}}`,
		}},
	} {
		for _, server := range servers {
			b.Run(op.name+"/"+server.name, func(b *testing.B) {
				call := dial(b, server.socket)
				call(`{"execute":"object-add","arguments":{"qom-type":"authz-simple","id":"kept","identity":"fred"}}`)
				for b.Loop() {
					for _, request := range op.requests {
						call(request)
					}
				}
				call(`{"execute":"object-del","arguments":{"id":"kept"}}`)
			})
		}
	}
}

// dial returns a function that sends a request and waits for its success.
func dial(b *testing.B, socket string) (call func(request string)) {
	conn, err := net.Dial("unix", socket)
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { conn.Close() })
	in := bufio.NewReader(conn)
	in.ReadSlice('\n') // the greeting
	call = func(request string) {
		io.WriteString(conn, request)
		if reply, err := in.ReadSlice('\n'); !bytes.HasPrefix(reply, []byte(`{"return"`)) {
			b.Fatalf("%s: %s %v", request, reply, err)
		}
	}
	call(`{"execute":"qmp_capabilities"}`)
	return call
}
