package etcd_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"math/big"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestFiveHosts(t *testing.T) {
	w := newWorld(t)
	w.startEtcd()
	good := w.put("base.yaml", "n: {type: note, text: one}")
	for _, stray := range []string{"/notes.txt", "/.hidden.yaml", "/below/a.yaml", "2/a.yaml"} {
		w.revision("put", prefix+stray, "[no document")
	}
	const all = "abcde"
	hosts := map[string]*process{}
	for name := range strings.SplitSeq(all, "") {
		hosts[name] = w.host(name)
	}
	everywhere := func(object, want string) {
		t.Helper()
		for name := range hosts {
			w.contains(w.text(name, object), want+"\n")
		}
	}
	w.awaitFleet(all, good, 0)
	everywhere("n", "one")

	// Keys are laid over each other in order of name.
	good = w.put("site.yaml", "n: {$merge: true, text: two}")
	w.awaitFleet(all, good, 0)
	everywhere("n", "two")

	// A bad revision changes nothing, not even with its good parts.
	bad := w.put("site.yaml", "n: {$merge: true, text: three}, m: {type: note, txet: x}")
	w.awaitFleet(all, good, bad)
	everywhere("n", "two")
	w.contains(w.run("kin", "fleet", w.url()), fmt.Sprintf("revision %d: %s/site.yaml:1:", bad, prefix))

	// A transaction is one revision: either of these keys alone would be refused.
	txn := w.command(t.Context(), "etcdctl", "--endpoints", w.address, "txn")
	txn.Stdin = strings.NewReader(fmt.Sprintf("\nput %[1]s/base.yaml %[2]q\nput %[1]s/site.yaml %[3]q\n\n\n", prefix,
		"{kin: 1, objects: {m: {type: note}}}", "{kin: 1, objects: {m: {$merge: true, text: four}}}"))
	w.check(txn.Run())
	w.await("four", func() string { return w.text("a", "m") })
	if log := hosts["a"].log(); strings.Count(log, "was not applied") != 1 {
		t.Errorf("half of a transaction was seen:\n%s", log)
	}

	// The hosts serve while etcd is away. Meanwhile, at another address, it
	// takes a new revision and compacts those from which they would resume.
	w.end(w.server, syscall.SIGKILL)
	w.await("will catch up", hosts["e"].log)
	everywhere("m", "four")
	address := w.address
	w.address = w.freeAddress()
	w.startEtcd()
	good = w.put("site.yaml", "m: {$merge: true, text: five}")
	w.contains(w.ctl("compact", fmt.Sprint(w.revision("put", "/other", "x"))), "compacted")
	w.end(w.server, syscall.SIGTERM)
	w.address = address
	w.startEtcd()
	w.awaitFleet(all, good, 0)
	everywhere("m", "five")

	// So it goes for a quick restart, which the hosts' watches try to resume.
	for _, p := range hosts {
		w.check(p.Process.Signal(syscall.SIGSTOP))
	}
	w.end(w.server, syscall.SIGKILL)
	w.startEtcd()
	good = w.put("site.yaml", "m: {$merge: true, text: six}")
	w.contains(w.ctl("compact", fmt.Sprint(w.revision("put", "/other", "y"))), "compacted")
	for _, p := range hosts {
		w.check(p.Process.Signal(syscall.SIGCONT))
	}
	digest := w.awaitFleet(all, good, 0)[0].Digest
	everywhere("m", "six")

	// Deleting every key is no way to say that there are no objects.
	w.revision("del", "--prefix", prefix+"/")
	w.await("blank", func() string { return w.run("kin", "fleet", w.url()) })
	everywhere("m", "six")
	good = w.put("base.yaml", "")
	if now := w.awaitFleet(all, good, 0); now[0].Digest == digest || now[0].Digest != now[4].Digest {
		t.Errorf("the digest was %s, and the hosts are %v", digest, now)
	}

	// A host that stops withdraws its report, and the lease of one that dies runs out.
	if code := w.end(hosts["a"], syscall.SIGTERM); code != 0 {
		t.Errorf("exit code %d", code)
	}
	w.end(hosts["b"], syscall.SIGKILL)
	w.awaitFleet("cde", good, 0)
}

func TestAccess(t *testing.T) {
	w := newWorld(t)
	w.startEtcd()
	w.env = []string{"APP_NAME=from-env", "PRIVATE=hunter2"}
	w.write("open/value", "from-file")
	w.write("closed/value", "hunter2")
	good := w.put("a.yaml", "n: {type: note, text: {$env: APP_NAME}}, m: {type: note, text: {$file: value}}")
	w.contains(w.run("kin", "run", w.url()), "--allow-env")
	host := w.host("a", "--allow-env", "APP_*", "--allow-dir", "open")
	w.contains(w.text("a", "n"), "from-env")
	w.contains(w.text("a", "m"), "from-file")

	w.write("open/value", "rotated")
	w.check(host.Process.Signal(syscall.SIGHUP))
	w.await("rotated", func() string { return w.text("a", "m") })

	for text, want := range map[string]string{
		"objects: {x: {type: note, text: {$env: PRIVATE}}}":                     "--allow-env",
		"objects: {x: {type: note, text: {$file: " + w.dir + "/closed/value}}}": "--allow-dir",
		"modules: {x: " + w.dir + "/open/value}":                                "--module-dir",
	} {
		bad := w.revision("put", prefix+"/b.yaml", "kin: 1\n"+text)
		w.contains(w.awaitFleet("a", good, bad)[0].Error, want)
	}
}

func TestCache(t *testing.T) {
	w := newWorld(t)
	w.startEtcd()
	w.env = []string{"TOKEN=hunter2"}
	flags := []string{"--cache", "state/last", "--allow-env", "TOKEN"}
	const objects = "n: {type: note, text: one, token: {$env: TOKEN}}"
	good := w.put("a.yaml", objects)
	host := w.host("a", flags...)
	bad := w.put("a.yaml", "n: {type: nothing}")
	w.awaitFleet("a", good, bad)

	data, err := os.ReadFile(w.dir + "/state/last")
	w.check(err)
	var kept struct{ Texts []struct{ Text []byte } }
	w.check(json.Unmarshal(data, &kept))
	w.contains(string(kept.Texts[0].Text), objects)
	if info, err := os.Stat(w.dir + "/state/last"); err != nil || info.Mode() != 0o600 {
		t.Errorf("the cache is %v, %v", info, err)
	}

	// It serves during a bad revision.
	restart := func() {
		t.Helper()
		if code := w.end(host, syscall.SIGTERM); code != 0 {
			t.Errorf("exit code %d", code)
		}
		host = w.host("a", flags...)
		w.contains(host.log(), fmt.Sprintf("started from revision %d", good))
		w.contains(w.text("a", "n"), "one")
	}
	restart()
	w.awaitFleet("a", good, bad)

	// It serves when the keys have gone, and when etcd has.
	w.revision("del", prefix+"/a.yaml")
	restart()
	w.end(w.server, syscall.SIGTERM)
	restart()
	w.contains(w.run("kin", "run", w.url()), "connection refused")
	w.contains(w.run("kin", "run", w.url(), "--cache", "state/last"), "--allow-env")
	w.contains(w.run("kin", "run", w.url()+"2", "--cache", "state/last"), "it holds the document of "+w.url())
	w.contains(w.run("kin", "fleet", w.url()), "exit status 3")

	w.startEtcd()
	w.awaitFleet("a", w.put("a.yaml", "n: {type: note, text: two}"), 0)
	w.contains(w.text("a", "n"), "two")
}

// certificate writes NAME.key and a self-signed NAME.pem for 127.0.0.1.
func (w *world) certificate(name string) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	w.check(err)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{{127, 0, 0, 1}}}
	template.Subject.Organization = []string{name}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	w.check(err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	w.check(err)
	w.write(name+".pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})))
	w.write(name+".key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
}

func TestTLSAndPassword(t *testing.T) {
	w := newWorld(t)
	w.certificate("server")
	w.certificate("client")
	w.flags = []string{"--cert-file", "server.pem", "--key-file", "server.key", "--client-cert-auth", "--trusted-ca-file", "client.pem", "--bcrypt-cost", "4"}
	tls := []string{"ETCDCTL_CACERT=server.pem", "ETCDCTL_CERT=client.pem", "ETCDCTL_KEY=client.key"}
	as := func(variables ...string) { w.env = append(tls[:3:3], variables...) }
	as()
	w.startEtcd()
	for _, command := range []string{
		"user add root:top", "user grant-role root root", "user add host:hunter2", "role add host", "user grant-role host host",
		"role grant-permission host --prefix read " + prefix + "/",
		"role grant-permission host --prefix readwrite /.hosts" + prefix + "/",
	} {
		w.revision(strings.Fields(command)...)
	}
	w.contains(w.ctl("auth", "enable"), "Enabled")
	as("ETCDCTL_USER=root:top")
	good := w.put("a.yaml", "n: {type: note, text: one}")

	as("ETCDCTL_USER=host:wrong")
	w.contains(w.run("kin", "run", w.url()), "authentication failed")
	as("ETCDCTL_USER=host:hunter2", "ETCDCTL_CACERT=client.pem")
	w.contains(w.run("kin", "run", w.url()), "x509")
	as("ETCDCTL_USER=host", "ETCDCTL_PASSWORD=hunter2")
	w.host("a")
	w.awaitFleet("a", good, 0)

	// A restart forgets the host's token.
	as("ETCDCTL_USER=root:top")
	w.end(w.server, syscall.SIGKILL)
	w.startEtcd()
	w.awaitFleet("a", w.put("a.yaml", "n: {type: note, text: two}"), 0)
}

func TestUsage(t *testing.T) {
	w := newWorld(t)
	for args, want := range map[string]string{
		"etcd://" + w.address:                     "is not etcd://HOST:PORT/PREFIX",
		"etcd://127.0.0.1/app":                    "is not etcd://HOST:PORT/PREFIX",
		"etcd://me:hunter2@" + w.address + "/app": "takes no user",
		"etcd://" + w.address + "/.hosts/app":     "is for the reports",
		w.url() + " app.yaml":                     "the only source",
		w.url() + " --allow-dir nowhere":          "not a directory",
		"app.yaml --cache last":                   "need a URL",
	} {
		out := w.run("kin", append([]string{"run"}, strings.Fields(args)...)...)
		w.contains(out, want)
		w.contains(out, "exit status 2")
		if strings.Contains(out, "hunter2") {
			t.Errorf("the password is printed: %s", out)
		}
	}
}
