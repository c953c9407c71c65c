package qmp

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
)

func TestListenUnix(t *testing.T) {
	path := socketPath(t)
	refused := func(want string) {
		t.Helper()
		if _, err := Listen("unix:"+path, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	os.WriteFile(path, []byte("precious"), 0o600)
	refused("not a socket")
	os.Remove(path)

	stale := must(net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: path}))
	stale.SetUnlinkOnClose(false)
	stale.Close()
	l := must(Listen("unix:"+path, nil))
	if mode := must(os.Stat(path)).Mode().Perm(); mode != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("mode %o", mode)
	}
	refused("in use")
	l.Close()
	if _, err := os.Stat(path); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("after Close: %v", err)
	}
}

// selfSigned returns a config whose certificate is its own authority.
func selfSigned(t *testing.T) *tls.Config {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{{127, 0, 0, 1}}}
	cert, key := filepath.Join(t.TempDir(), "cert"), filepath.Join(t.TempDir(), "key")
	os.WriteFile(cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, template, public, private))}), 0o600)
	os.WriteFile(key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(private))}), 0o600)
	return must(LoadTLS(cert, key, cert))
}

func TestTCPNeedsMutualTLS(t *testing.T) {
	s, config := echoServer(), selfSigned(t)
	oneWay := &tls.Config{Certificates: config.Certificates}
	for _, weak := range []*tls.Config{nil, oneWay} {
		if _, err := Listen("tcp:127.0.0.1:0", weak); !errors.Is(err, errNeedsTLS) {
			t.Errorf("Listen: %v", err)
		}
	}
	if err := s.Serve(t.Context(), must(net.Listen("tcp", "127.0.0.1:0"))); !errors.Is(err, errNeedsTLS) {
		t.Errorf("Serve: %v", err)
	}

	mutual, lax := must(Listen("tcp:127.0.0.1:0", config)), must(tls.Listen("tcp", "127.0.0.1:0", oneWay))
	disguised := struct{ net.Listener }{must(net.Listen("tcp", "127.0.0.1:0"))}
	for _, l := range []net.Listener{mutual, lax, disguised} {
		serve(t, s, l)
	}
	stranger := selfSigned(t)
	stranger.RootCAs = config.RootCAs
	for i, c := range []struct {
		l        net.Listener
		config   *tls.Config
		admitted bool
	}{
		{mutual, config, true},
		{mutual, stranger, false},
		{mutual, &tls.Config{RootCAs: config.RootCAs}, false},
		{lax, config, false},
		{disguised, nil, false},
	} {
		client, err := Dial(t.Context(), "tcp:"+c.l.Addr().String(), c.config)
		if (err == nil) != c.admitted {
			t.Errorf("client %d: %v", i, err)
		}
		if err == nil {
			client.Close()
		}
	}
}

func TestLongSocketPath(t *testing.T) {
	t.Chdir(t.TempDir())
	l, err := Listen("unix:"+strings.Repeat("s", 100), nil)
	if err != nil {
		t.Fatal(err)
	}
	l.Close()
	address := "unix:" + strings.Repeat("s", 108)
	_, listenErr := Listen(address, nil)
	_, dialErr := Dial(t.Context(), address, nil)
	for _, err := range []error{listenErr, dialErr} {
		if err == nil || !strings.Contains(err.Error(), "has 108 bytes, and this system allows") {
			t.Errorf("got %v", err)
		}
	}
}
