package socket

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/kin/kin/internal/unixfile"
)

// An endpoint is a socket of the system: a listener, or one for datagrams.
type endpoint struct {
	listener net.Listener
	packets  net.PacketConn

	raw         syscall.RawConn
	closer      io.Closer
	setDeadline func(time.Time) error // of receive
	buffer      []byte                // for one datagram

	addr      net.Addr
	network   string   // as it was asked for
	inherited *os.File // from systemd, or nil
	unlink    func()   // removes a unix socket's file, or is nil
}

// An arrival is a connection or a datagram.
type arrival struct {
	conn net.Conn
	data []byte
	from net.Addr
}

// maxDatagram is more than UDP carries, and than Linux lets a unix socket send by default.
const maxDatagram = 256 << 10

func listenerEndpoint(l net.Listener, err error) (*endpoint, error) {
	if err != nil {
		return nil, err
	}
	system := l.(interface {
		syscall.Conn
		SetDeadline(time.Time) error
	})
	e := &endpoint{listener: l, closer: l, addr: l.Addr(), setDeadline: system.SetDeadline}
	e.raw, err = system.SyscallConn()
	return e, err
}

func packetEndpoint(c net.PacketConn, err error) (*endpoint, error) {
	if err != nil {
		return nil, err
	}
	e := &endpoint{packets: c, closer: c, addr: c.LocalAddr(), setDeadline: c.SetReadDeadline, buffer: make([]byte, maxDatagram)}
	e.raw, err = c.(syscall.Conn).SyscallConn()
	return e, err
}

func (e *endpoint) receive() (arrival, error) {
	if e.listener != nil {
		conn, err := e.listener.Accept()
		return arrival{conn: conn}, err
	}
	n, from, err := e.packets.ReadFrom(e.buffer)
	if err != nil {
		return arrival{}, err
	}
	return arrival{data: bytes.Clone(e.buffer[:n]), from: from}, nil
}

func (e *endpoint) close() {
	if e.unlink != nil {
		e.unlink()
	}
	e.closer.Close()
}

// A location is where a request wants to listen.
type location struct {
	network   string
	packets   bool
	addr      net.Addr
	inherited *os.File // the socket from systemd that is bound there, or nil
}

var carriesPackets = map[string]bool{
	"tcp": false, "tcp4": false, "tcp6": false, "unix": false, "unixpacket": false,
	"udp": true, "udp4": true, "udp6": true, "unixgram": true,
}

func locate(req request) (at location, err error) {
	at = location{network: req.network, packets: req.packets}
	name, named := strings.CutPrefix(req.address, "systemd:")
	switch packets, known := carriesPackets[req.network]; {
	case !known || packets != req.packets:
		err = net.UnknownNetworkError(req.network)
	case req.address == "":
		err = errors.New("missing address")
	case named:
		err = at.findNamed(name)
	case strings.HasPrefix(req.network, "tcp"):
		at.addr, err = net.ResolveTCPAddr(req.network, req.address)
	case strings.HasPrefix(req.network, "udp"):
		at.addr, err = net.ResolveUDPAddr(req.network, req.address)
	default:
		at.addr, err = net.ResolveUnixAddr(req.network, req.address)
	}
	if err != nil {
		return at, fmt.Errorf("listen %s %s: %w", req.network, req.address, err)
	}
	for _, s := range systemdSockets() {
		if !named && sameAddress(at.addr, s.addr) {
			at.inherited = s.file
		}
	}
	return at, nil
}

// is reports whether e is the socket at this location.
func (at location) is(e *endpoint) bool {
	if at.inherited != nil {
		return at.inherited == e.inherited
	}
	// All interfaces are other ones for tcp4 than for tcp6 or tcp.
	ip, _ := ipAndPort(at.addr)
	return sameAddress(at.addr, e.addr) && (!ip.IsUnspecified() || at.network == e.network)
}

func (at location) samePort(e *endpoint) bool {
	_, port := ipAndPort(at.addr)
	_, bound := ipAndPort(e.addr)
	return port != 0 && port == bound && at.addr.Network() == e.addr.Network()
}

// anyPort reports whether the system is to pick the port.
func (at location) anyPort() bool {
	ip, port := ipAndPort(at.addr)
	return ip.IsValid() && port == 0
}

// ipAndPort spells each IP address in one way. For a unix socket it returns zeros.
func ipAndPort(a net.Addr) (netip.Addr, uint16) {
	internet, ok := a.(interface{ AddrPort() netip.AddrPort })
	if !ok {
		return netip.Addr{}, 0
	}
	ip := internet.AddrPort().Addr().Unmap()
	if !ip.IsValid() || ip.IsUnspecified() {
		ip = netip.IPv6Unspecified()
	}
	return ip, internet.AddrPort().Port()
}

func sameAddress(a, b net.Addr) bool {
	if a.Network() != b.Network() {
		return false
	}
	if hasFile(a) && hasFile(b) {
		fileA, errA := os.Stat(a.String())
		fileB, errB := os.Stat(b.String())
		return errA == nil && errB == nil && os.SameFile(fileA, fileB)
	}
	ipA, portA := ipAndPort(a)
	ipB, portB := ipAndPort(b)
	return ipA == ipB && portA == portB && (ipA.IsValid() || a.String() == b.String())
}

// hasFile reports whether a is a unix address that is not abstract.
func hasFile(a net.Addr) bool {
	unix, ok := a.(*net.UnixAddr)
	return ok && unix.Name != "" && unix.Name[0] != '@' && unix.Name[0] != 0
}

// open binds the location. The system calls control, if it is not nil, before that.
func (at location) open(control func(_, _ string, c syscall.RawConn) error) (e *endpoint, err error) {
	switch {
	case at.inherited != nil:
		e, err = fileEndpoint(at.inherited, at.packets)
	case hasFile(at.addr):
		e, err = at.bindFile()
	default:
		e, err = at.bind(net.ListenConfig{Control: control})
	}
	if err != nil {
		return nil, err
	}
	e.network, e.inherited = at.network, at.inherited
	return e, nil
}

func (at location) bind(config net.ListenConfig) (*endpoint, error) {
	if at.packets {
		return packetEndpoint(config.ListenPacket(context.Background(), at.network, at.addr.String()))
	}
	return listenerEndpoint(config.Listen(context.Background(), at.network, at.addr.String()))
}

func (at location) bindFile() (*endpoint, error) {
	path := at.addr.String()
	if err := unixfile.RemoveStale(at.network, path); err != nil {
		return nil, err
	}
	e, err := at.bind(net.ListenConfig{})
	if err != nil {
		return nil, err
	}
	if l, ok := e.listener.(*net.UnixListener); ok {
		l.SetUnlinkOnClose(false)
	}
	e.unlink, err = unixfile.Remover(path)
	if err != nil {
		e.close()
	}
	return e, err
}

// fileEndpoint duplicates a socket.
func fileEndpoint(file *os.File, packets bool) (*endpoint, error) {
	if packets {
		return packetEndpoint(net.FilePacketConn(file))
	}
	return listenerEndpoint(net.FileListener(file))
}
