package etcd

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kin/kin/source"
)

const (
	// reportsPrefix comes before a document's prefix in the keys of its hosts.
	reportsPrefix = "/.hosts"
	// leaseTime is how long the report of a host that has died stays.
	leaseTime = 15 * time.Second
	// maxError keeps a bad revision from filling etcd with a copy of its problems for each host.
	maxError = 4 << 10
	// withdrawTime is how long a stopping host tries to delete its report.
	withdrawTime = 500 * time.Millisecond
)

// A reporter keeps a host's latest status under a leased key. It has its own
// goroutine and connection, so that an outage never holds up an apply, nor an
// apply the lease.
type reporter struct {
	options source.Options
	prefix  string
	conn    connection

	latest chan source.Host // nil before the first report
	cancel context.CancelFunc
	done   chan struct{}
}

func (r *reporter) report(s source.Status) {
	if r.latest == nil {
		var ctx context.Context
		ctx, r.cancel = context.WithCancel(context.Background())
		r.latest, r.done = make(chan source.Host, 1), make(chan struct{})
		go r.run(ctx)
	}
	if len(s.Error) > maxError {
		s.Error = s.Error[:maxError] + "..."
	}
	select {
	case <-r.latest: // superseded before it was sent
	default:
	}
	r.latest <- source.Host{Name: r.options.Name, Status: s, Time: time.Now().UTC()}
}

func (r *reporter) run(ctx context.Context) {
	defer close(r.done)
	defer r.conn.close()
	// The random part keeps hosts of one name apart.
	key := r.prefix + url.PathEscape(r.options.Name) + "@" + rand.Text()[:8]
	var (
		host           source.Host
		lease          clientv3.LeaseID
		due            <-chan time.Time
		stored, failed bool
	)
	for {
		select {
		case host = <-r.latest:
			stored = false
		case <-due:
		case <-ctx.Done():
			r.withdraw(key)
			return
		}
		err := r.conn.do(ctx, func(ctx context.Context, c *clientv3.Client) (err error) {
			if lease, err = renew(ctx, c, lease); err != nil || stored {
				return err
			}
			value, err := json.Marshal(host)
			if err == nil {
				_, err = c.Put(ctx, key, string(value), clientv3.WithLease(lease))
			}
			return err
		})
		if err != nil && !failed && ctx.Err() == nil {
			r.options.Noticef("cannot report under %s: %v", r.prefix, err)
		}
		stored, failed, due = err == nil, err != nil, time.After(leaseTime/3)
		if failed {
			due = time.After(2 * retryInterval)
		}
	}
}

// renew keeps a lease alive, or makes one if it is none. It returns none if it fails.
func renew(ctx context.Context, c *clientv3.Client, lease clientv3.LeaseID) (clientv3.LeaseID, error) {
	if lease != clientv3.NoLease {
		if _, err := c.KeepAliveOnce(ctx, lease); err != nil {
			return clientv3.NoLease, err
		}
		return lease, nil
	}
	granted, err := c.Grant(ctx, int64(leaseTime.Seconds()))
	if err != nil {
		return clientv3.NoLease, err
	}
	return granted.ID, nil
}

func (r *reporter) withdraw(key string) {
	if r.conn.client == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), withdrawTime)
	defer cancel()
	r.conn.client.Delete(ctx, key) // if it fails, the lease runs out
}

func (r *reporter) close() {
	if r.latest != nil {
		r.cancel()
		<-r.done
	}
}

var _ source.Fleet = (*folder)(nil)

func (f *folder) Hosts(ctx context.Context) (hosts []source.Host, err error) {
	list, err := f.conn.list(ctx, f.reporter.prefix)
	if err != nil {
		return nil, err
	}
	for _, kv := range list.Kvs {
		name := strings.TrimPrefix(string(kv.Key), f.reporter.prefix)
		if strings.Contains(name, "/") { // a host of a longer prefix
			continue
		}
		// Hosts of a later release may report more, which package json passes over.
		var host source.Host
		if err := json.Unmarshal(kv.Value, &host); err != nil {
			host = source.Host{Name: name, Status: source.Status{Error: "its report cannot be read: " + err.Error()}}
		}
		hosts = append(hosts, host)
	}
	slices.SortStableFunc(hosts, func(a, b source.Host) int { return strings.Compare(a.Name, b.Name) })
	return hosts, nil
}
