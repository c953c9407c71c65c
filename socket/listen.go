package socket

import (
	"net"
	"time"

	"github.com/kin/kin"
)

// Grace is a service that says how long connections stay open when no successor
// takes them. Without a provider it is three seconds.
//
//	kin.Provide(root, socket.Grace(10*time.Second))
type Grace time.Duration

func graceOf(o *kin.Object) time.Duration {
	grace, ok := kin.Service[Grace](o)
	if !ok {
		return 3 * time.Second
	}
	return time.Duration(grace)
}

// Listen is [net.Listen] for an object. Call it from a realize hook, and accept in
// a function given to [kin.Go].
//
// Accept waits until the change commits. Once o is unrealized, Accept returns the
// queued connections that no successor will take, and then an error that matches
// [net.ErrClosed] and [context.Canceled], which Go does not report. There is no
// need to close the listener.
//
// A connection keeps o from being cleaned up until the caller closes it. After the
// [Grace], its writes fail, and its reads fail once they have returned what had
// arrived. To keep connections open across a replacement, use a [Protocol].
func Listen(o kin.Instance, network, address string) (net.Listener, error) {
	c, err := stake(o, request{network: network, address: address})
	if err != nil {
		return nil, err
	}
	return listener{c.receiver}, nil
}

type listener struct{ r *receiver }

func (l listener) Accept() (net.Conn, error) { return l.r.accept() }
func (l listener) Addr() net.Addr            { return l.r.socket.addr }
func (l listener) Close() error              { return l.r.close() }

// ListenPacket is [net.ListenPacket] for an object, as [Listen] is net.Listen.
//
// Read until ReadFrom fails, and do not stop when the context ends: once o is
// unrealized, ReadFrom still returns the queued datagrams that no successor will
// take, and WriteTo can still answer them.
func ListenPacket(o kin.Instance, network, address string) (net.PacketConn, error) {
	c, err := stake(o, request{network: network, address: address, packets: true})
	if err != nil {
		return nil, err
	}
	return packetConn{c.receiver}, nil
}

type packetConn struct{ r *receiver }

func (c packetConn) ReadFrom(p []byte) (int, net.Addr, error) {
	a, err := c.r.read()
	return copy(p, a.data), a.from, err
}

func (c packetConn) WriteTo(p []byte, to net.Addr) (int, error) {
	return c.r.socket.packets.WriteTo(p, to)
}

func (c packetConn) LocalAddr() net.Addr { return c.r.socket.addr }
func (c packetConn) Close() error        { return c.r.close() }

func (c packetConn) SetDeadline(t time.Time) error {
	c.r.setDeadline(t)
	return c.SetWriteDeadline(t)
}

func (c packetConn) SetReadDeadline(t time.Time) error {
	c.r.setDeadline(t)
	return nil
}

func (c packetConn) SetWriteDeadline(t time.Time) error {
	return c.r.socket.packets.SetWriteDeadline(t)
}
