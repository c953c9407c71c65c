package classes

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/kin/kin"
)

// An HTTPOutput posts metrics in batches, and keeps each until the server has
// answered it with success.
type HTTPOutput struct {
	kin.Object
	URL     string        `kin:"url,required" doc:"where to post lines of JSON"`
	Every   time.Duration `kin:"every" default:"1s" range:"1ms.." doc:"how often to send, and to try again"`
	Timeout time.Duration `kin:"timeout" default:"10s" range:"1ms..20s" doc:"how long one request may take"`
	Limit   int           `kin:"limit" default:"1000000" range:"1.." doc:"how many metrics may wait; more are refused"`
	Sent    kin.Counter   `kin:"sent" doc:"how many metrics the server has taken"`

	queue queue
}

func init() {
	kin.Define("http-output", func(c *kin.Def[HTTPOutput]) {
		c.Doc("posts metrics to a server, and queues them while it is down")
		c.UserCreatable()
		kin.Validate(c, "url", func(text string) error {
			u, err := url.Parse(text)
			if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil {
				return errors.New("expected a URL such as http://127.0.0.1:9000/metrics, without a user name")
			}
			return nil
		})
		c.Property(kin.Computed(`queued,gauge doc:"how many metrics wait to be sent"`,
			func(o *HTTPOutput) (int, error) { return o.queue.len(), nil }, nil))
		c.OnRealize((*HTTPOutput).start)
		c.OnDrained((*HTTPOutput).finish)
	})
}

func (o *HTTPOutput) Push(_ context.Context, m Metric) error { return o.queue.add(m, o.Limit) }

func (o *HTTPOutput) start(context.Context) error {
	kin.Every(o, o.Every, func(ctx context.Context) error {
		err := o.flush(ctx)
		if ctx.Err() == nil {
			kin.Degrade(o, err) // nil once the server answers again
		}
		return nil
	})
	return nil
}

// finish runs after the last Push and the last tick. It gives the queue to a
// successor, or else tries to send it until the deadline.
func (o *HTTPOutput) finish(ctx context.Context) error {
	for {
		err := kin.Successor(ctx, o, func(next *HTTPOutput) error {
			if next == nil {
				return o.flush(ctx)
			}
			return o.queue.drain(next.queue.adopt)
		})
		if err == nil {
			return nil
		}
		select {
		case <-time.After(min(o.Every, time.Second)):
		case <-ctx.Done():
			return fmt.Errorf("%d metrics were not sent: %w", o.queue.len(), err)
		}
	}
}

// flush sends what is queued now, until a request fails or ctx ends.
func (o *HTTPOutput) flush(ctx context.Context) error {
	return o.queue.drain(func(b *batch) error { return o.post(ctx, b) })
}

// client follows no redirect, which could turn a POST into a GET that succeeds.
var client = http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

func (o *HTTPOutput) post(ctx context.Context, b *batch) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	// A request that has begun runs to its answer. Had it been cancelled, we could
	// not know whether the server has the batch.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), o.Timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, o.URL, bytes.NewReader(b.lines))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/x-ndjson")
	request.Header.Set("Idempotency-Key", b.key)
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	io.CopyN(io.Discard, response.Body, 4096) // so that the connection can be used again
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the server answered %s", response.Status)
	}
	o.Sent.Add(uint64(b.count))
	return nil
}
