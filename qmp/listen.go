package qmp

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"

	"github.com/kin/kin/internal/unixfile"
)

// maxSocketPath leaves room for the zero that ends the path.
const maxSocketPath = len(syscall.RawSockaddrUnix{}.Path) - 1

func splitAddress(address string) (network, where string, err error) {
	switch network, where, _ = strings.Cut(address, ":"); {
	case where == "":
	case network == "unix" && len(where) > maxSocketPath:
		return "", "", fmt.Errorf("the socket path %s has %d bytes, and this system allows %d: choose a shorter or a relative one", where, len(where), maxSocketPath)
	case network == "unix":
		return network, where, nil
	case network == "tcp", network == "tls":
		return "tcp", where, nil
	}
	return "", "", fmt.Errorf("address %q is not unix:PATH, tcp:HOST:PORT or tls:HOST:PORT", address)
}

// Listen returns a listener for [Server.Serve].
//
// At unix:PATH it makes a socket that has mode 0600 from the start (on Windows,
// the access rights of its directory), and that Close removes. It replaces a
// socket that nobody listens on, but no live socket and no other file.
//
// At tcp:HOST:PORT or tls:HOST:PORT it needs a config that requires client
// certificates signed by its ClientCAs, as one from [LoadTLS] does.
func Listen(address string, config *tls.Config) (net.Listener, error) {
	network, where, err := splitAddress(address)
	switch {
	case err != nil:
		return nil, err
	case network == "unix":
		return listenUnix(where)
	case config == nil || config.ClientAuth != tls.RequireAndVerifyClientCert || config.ClientCAs == nil:
		return nil, fmt.Errorf("%s: %w", address, errNeedsTLS)
	}
	return tls.Listen(network, where, config)
}

// LoadTLS returns a config for mutual TLS, for either side, from PEM files:
// this side's certificate and key, and the authority that signs the other's.
func LoadTLS(certFile, keyFile, caFile string) (*tls.Config, error) {
	cert, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("certificate %s with key %s: %w", certFile, keyFile, err)
	}
	pem, err := os.ReadFile(caFile)
	if err != nil {
		return nil, err
	}
	ca := x509.NewCertPool()
	if !ca.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate", caFile)
	}
	return &tls.Config{Certificates: []tls.Certificate{cert}, RootCAs: ca, ClientCAs: ca, ClientAuth: tls.RequireAndVerifyClientCert}, nil
}

func listenUnix(path string) (net.Listener, error) {
	if path[0] == '@' || path[0] == 0 {
		return nil, fmt.Errorf("%q would be an abstract socket, which any user can reach", path)
	}
	if err := unixfile.RemoveStale("unix", path); err != nil {
		return nil, err
	}
	l, err := listenPrivate(path)
	if err != nil {
		return nil, err
	}
	l.SetUnlinkOnClose(false)
	remove, err := unixfile.Remover(path)
	if err != nil {
		l.Close()
		return nil, err
	}
	return &unixListener{Listener: l, path: path, remove: remove}, nil
}

// A unixListener removes its socket, unless another has taken its place.
type unixListener struct {
	net.Listener
	path   string
	remove func()
}

func (l *unixListener) Addr() net.Addr { return &net.UnixAddr{Net: "unix", Name: l.path} }

func (l *unixListener) Close() error {
	l.remove()
	return l.Listener.Close()
}
