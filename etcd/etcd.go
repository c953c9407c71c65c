// Package etcd lets a fleet of hosts take their document from etcd.
//
//	func main() { cli.Main(cli.Source("etcd", etcd.Open)) }
//
// "PROG run etcd://HOST:PORT/PREFIX" then treats the keys /PREFIX/NAME as the
// files of a folder, and keeps a report under /.hosts/PREFIX/ for as long as it
// runs. "PROG fleet" lists those reports.
//
// It is a module of its own, so that other programs never download gRPC.
package etcd

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kin/kin/config"
	"github.com/kin/kin/source"
)

const (
	// recheckInterval bounds each watch. The client resumes one without a word,
	// so it would hide an outage, and stall if etcd came back from a backup.
	recheckInterval = 15 * time.Second
	retryInterval   = time.Second
)

// Open returns the [source.Fleet] for etcd://HOST:PORT/PREFIX, in which several
// HOST:PORT may be joined by commas. TLS and credentials come from etcdctl's
// variables, such as ETCDCTL_CACERT and ETCDCTL_USER.
func Open(url string, options source.Options) (source.Source, error) {
	endpoints, prefix, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	spec, err := specFromEnvironment(endpoints)
	if err != nil {
		return nil, err
	}
	return &folder{
		options:  options,
		prefix:   prefix,
		conn:     connection{spec: spec},
		reporter: reporter{options: options, prefix: reportsPrefix + prefix, conn: connection{spec: spec}},
	}, nil
}

// parseURL returns a prefix that starts and ends with a slash.
func parseURL(url string) (endpoints []string, prefix string, err error) {
	_, rest, _ := strings.Cut(url, "://")
	if strings.Contains(rest, "@") { // so the URL may hold a password, and is not quoted
		return nil, "", errors.New("an etcd URL takes no user: set ETCDCTL_USER and ETCDCTL_PASSWORD")
	}
	hosts, path, _ := strings.Cut(rest, "/")
	endpoints, prefix = strings.Split(hosts, ","), "/"+strings.Trim(path, "/")+"/"
	for _, endpoint := range endpoints {
		if host, port, err := net.SplitHostPort(endpoint); err != nil || host == "" || port == "" || prefix == "//" {
			return nil, "", fmt.Errorf("%s is not etcd://HOST:PORT/PREFIX", url)
		}
	}
	if strings.HasPrefix(prefix, reportsPrefix+"/") {
		return nil, "", fmt.Errorf("%s/ is for the reports of hosts", reportsPrefix)
	}
	return endpoints, prefix, nil
}

// A folder is the keys under a prefix.
type folder struct {
	options  source.Options
	prefix   string
	conn     connection
	reporter reporter

	last map[string]int64 // the revision of each key in the last document; nil before the first
	away bool             // an outage has been announced
}

// isFile reports whether a key is part of the document.
func (f *folder) isFile(key []byte) bool {
	name := strings.TrimPrefix(string(key), f.prefix)
	return !strings.Contains(name, "/") && config.IsDocumentName(name)
}

func (f *folder) versions(list *clientv3.GetResponse) map[string]int64 {
	versions := map[string]int64{}
	for _, kv := range list.Kvs {
		if f.isFile(kv.Key) {
			versions[string(kv.Key)] = kv.ModRevision
		}
	}
	return versions
}

// Read gets all the keys in one request, which etcd answers from one revision.
func (f *folder) Read(ctx context.Context) (source.Revision, error) {
	list, err := f.conn.list(ctx, f.prefix)
	if err != nil {
		return source.Revision{}, err
	}
	f.last = f.versions(list)
	if len(f.last) == 0 {
		f.options.Noticef("etcd has no key such as %sNAME.yaml", f.prefix)
	}
	// The store's own revision would differ between hosts, as their reports advance it.
	var r source.Revision
	var files []config.File
	for _, kv := range list.Kvs { // in order of key
		if f.isFile(kv.Key) {
			r.Number = max(r.Number, kv.ModRevision)
			files = append(files, config.File{Name: string(kv.Key), Text: kv.Value})
		}
	}
	r.Document, r.Err = f.options.Parse(files...)
	return r, nil
}

// Next uses a watch only as a sign to look again, so it loses nothing when the
// watch breaks or is compacted away.
func (f *folder) Next(ctx context.Context) (source.Revision, error) {
	for ctx.Err() == nil {
		keys, err := f.conn.list(ctx, f.prefix, clientv3.WithKeysOnly())
		if err != nil {
			f.outage(ctx, err)
			continue
		}
		if f.away {
			f.away = false
			f.options.Noticef("etcd answers again")
		}
		now := f.versions(keys)
		if f.last != nil && maps.Equal(now, f.last) {
			f.awaitEvent(ctx, keys.Header.Revision+1)
			continue
		}
		r, err := f.Read(ctx)
		if status.Code(err) == codes.ResourceExhausted { // the fault of this revision, so not to be tried again
			f.last = now
			return source.Revision{Err: err}, nil
		}
		if err == nil {
			return r, nil
		}
		f.outage(ctx, err)
	}
	return source.Revision{}, ctx.Err()
}

func (f *folder) outage(ctx context.Context, err error) {
	if !f.away && ctx.Err() == nil {
		f.away = true
		f.options.Noticef("%v\nthe tree keeps running, and will catch up", err)
	}
	pause(ctx)
}

// awaitEvent returns once the document may have changed at or after a revision.
func (f *folder) awaitEvent(ctx context.Context, revision int64) {
	ctx, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), recheckInterval)
	defer cancel()
	for reply := range f.conn.client.Watch(ctx, f.prefix, clientv3.WithPrefix(), clientv3.WithRev(revision)) {
		for _, event := range reply.Events {
			if f.isFile(event.Kv.Key) {
				return
			}
		}
	}
	pause(ctx) // a watch that is refused must not make a busy loop
}

// pause waits before a retry, for a time that varies so that a fleet does not return all at once.
func pause(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(retryInterval/2 + rand.N(retryInterval)):
	}
}

func (f *folder) Report(s source.Status) { f.reporter.report(s) }

func (f *folder) Close() error {
	f.reporter.close()
	f.conn.close()
	return nil
}
