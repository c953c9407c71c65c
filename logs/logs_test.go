package logs_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/slogtest"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/kin/kin/logs"
)

func TestHandlerObeysSlog(t *testing.T) {
	var log *logs.Log
	slogtest.Run(t, func(*testing.T) slog.Handler {
		log = logs.New(io.Discard, logs.Options{})
		return log.Handler()
	}, func(*testing.T) map[string]any {
		r := log.Read(logs.Query{}).Records[0]
		m := map[string]any{slog.LevelKey: r.Level, slog.MessageKey: r.Message}
		if !r.Time.IsZero() {
			m[slog.TimeKey] = r.Time
		}
		for _, a := range r.Attrs {
			group, keys := m, strings.Split(a.Key, ".")
			for _, key := range keys[:len(keys)-1] {
				if group[key] == nil {
					group[key] = map[string]any{}
				}
				group = group[key].(map[string]any)
			}
			group[keys[len(keys)-1]] = a.Value
		}
		return m
	})
}

func TestTextStaysText(t *testing.T) {
	var out bytes.Buffer
	log := logs.New(&out, logs.Options{})
	r := slog.NewRecord(time.Date(2026, 3, 1, 9, 30, 0, 0, time.UTC), slog.LevelWarn, "bad \x1b[2J\xff\n2026-03-01 ERROR forged", 0)
	r.Add("err", errors.New(`no "x"`), "stack", "main.f()\n\tf.go:1\r\n", "a b\n", "", "path", "/url", "nil", (*strconv.NumError)(nil))
	log.Handler().WithAttrs([]slog.Attr{slog.String("path", "/objects/a")}).Handle(t.Context(), r)
	log.Flush(t.Context())
	const want = `2026-03-01T09:30:00.000Z WARN bad \x1b[2J? path=/objects/a err="no \"x\"" "a b\n"="" path=/url nil=<nil>
  2026-03-01 ERROR forged
  stack:
    main.f()
    	f.go:1\r
`
	if out.String() != want {
		t.Errorf("got\n%swant\n%s", &out, want)
	}
}

type login struct {
	User     string
	Password string `json:"-"`
}

func TestRecordHidesWhatJSONHides(t *testing.T) {
	var out bytes.Buffer
	log := logs.New(&out, logs.Options{JSON: true})
	slog.New(log.Handler()).With("path", "/a").Info("in", "who", login{"ann", "hunter2"})
	log.Flush(t.Context())
	var line struct {
		Msg, Path string
		Who       login
	}
	if err := json.Unmarshal(out.Bytes(), &line); err != nil || line.Msg != "in" || line.Path != "/a" || line.Who.User != "ann" {
		t.Errorf("%v: %s", err, &out)
	}
	if r := log.Read(logs.Query{}).Records[0]; r.Attrs[0].Value != `{"User":"ann"}` {
		t.Errorf("kept %v", r)
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestStalledWriterLosesCountedLines(t *testing.T) {
	for asJSON, writers := range map[bool]int{false: 4, true: 1} { // synctest cannot wait on the JSON handler's mutex
		synctest.Test(t, func(t *testing.T) {
			var out bytes.Buffer
			resume := make(chan struct{})
			log := logs.New(writerFunc(func(p []byte) (int, error) { <-resume; return out.Write(p) }), logs.Options{JSON: asJSON})
			each := 4000 / writers
			var logging sync.WaitGroup
			for range writers {
				logging.Go(func() {
					for range each {
						slog.New(log.Handler()).Info("filler " + strings.Repeat("x", 1000))
					}
				})
			}
			logging.Wait()
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			if log.Flush(ctx) == nil {
				t.Error("flushed to a stalled writer")
			}
			close(resume)
			log.Flush(t.Context())

			told := 0
			for _, m := range regexp.MustCompile(`log lines were dropped.*count"?[=:](\d+)`).FindAllStringSubmatch(out.String(), -1) {
				n, _ := strconv.Atoi(m[1])
				told += n
			}
			written := strings.Count(out.String(), "filler")
			if told == 0 || written+told != writers*each || uint64(told) != log.Dropped() || out.Len() > 2*logs.MaxQueued+4096 {
				t.Errorf("%d lines in %d bytes, told of %d more, dropped %d", written, out.Len(), told, log.Dropped())
			}
		})
	}
}

func TestCallerWaitsOnlyForAWriterThatKeepsUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // whose clock is exact
		var written, delay atomic.Int64
		log := logs.New(writerFunc(func(p []byte) (int, error) {
			time.Sleep(time.Duration(delay.Load()))
			written.Add(int64(len(p)))
			return len(p), nil
		}), logs.Options{})
		for _, c := range []struct{ delay, mostWait time.Duration }{
			{time.Hour, logs.MaxWait}, {30 * time.Millisecond, 11 * logs.MaxWait}, {time.Microsecond, logs.MaxWait},
		} {
			delay.Store(int64(c.delay))
			var waited time.Duration
			for range 100 {
				began, before := time.Now(), written.Load()
				log.Write([]byte("\n"))
				if waited += time.Since(began); c.delay == time.Microsecond && written.Load() == before {
					t.Fatal("a line was left in the queue")
				}
				time.Sleep(90 * time.Millisecond)
			}
			if waited > c.mostWait {
				t.Errorf("waited %v for a writer that takes %v", waited, c.delay)
			}
			log.Flush(t.Context())
			time.Sleep(time.Second)
		}
	})
}

func TestFullDiskIsToldOnceThereIsRoom(t *testing.T) {
	var out bytes.Buffer
	room := 5
	log := logs.New(writerFunc(func(p []byte) (int, error) {
		n, _ := out.Write(p[:min(len(p), room)])
		if room -= n; n < len(p) {
			return n, errors.New("no space left")
		}
		return n, nil
	}), logs.Options{})
	for i := range 3 {
		if i == 2 {
			room = 1000
		}
		fmt.Fprintf(log, "this is line %d\n", i)
		log.Flush(t.Context())
	}
	if !regexp.MustCompile(`^this \n\S+ WARN log lines were dropped count=2\nthis is line 2\n$`).Match(out.Bytes()) {
		t.Errorf("got\n%s", &out)
	}
}

func TestRead(t *testing.T) {
	log := logs.New(io.Discard, logs.Options{})
	logger := slog.New(log.Handler())
	logger.Info("host", "path", "/a")
	logger.With("path", "/a").Info("a")
	logger.With("path", "/a").Debug("hidden")
	logger.With("path", "/a/b").With("path", "/other").Warn("b")
	logger.With("path", "/ab").Error("ab")
	for _, c := range []struct {
		query logs.Query
		want  string
	}{
		{logs.Query{}, "host a b ab "},
		{logs.Query{Path: "/"}, "host a b ab "},
		{logs.Query{Path: "/a"}, "a b "},
		{logs.Query{Path: "/a/", Limit: 1}, "b "},
		{logs.Query{Level: new(slog.LevelWarn)}, "b ab "},
		{logs.Query{After: 3}, "ab "},
		{logs.Query{After: 9}, ""},
	} {
		page, got := log.Read(c.query), ""
		for _, r := range page.Records {
			got += r.Message + " "
		}
		if got != c.want || page.Last != 4 || page.Missed != 0 {
			t.Errorf("%+v gave %q in %+v", c.query, got, page)
		}
	}
}

func TestKeepsABoundedAmount(t *testing.T) {
	log := logs.New(io.Discard, logs.Options{})
	huge, many := strings.Repeat("é", 1<<20), make([]any, 10_000)
	for i := range many {
		many[i] = slog.Int("n", i)
	}
	for range 100 {
		slog.New(log.Handler()).Info(huge, "err", huge, "last", "kept")
		slog.New(log.Handler()).Info("many", many...)
	}
	page, total := log.Read(logs.Query{After: 1}), 0
	for _, r := range page.Records {
		text := r.String()
		if total += len(text); len(text) > logs.MaxRecord || !utf8.ValidString(text) || !strings.HasSuffix(text, "last=kept") && !strings.HasSuffix(text, ` more"`) {
			t.Fatalf("a record of %d bytes ends in %q", len(text), text[len(text)-20:])
		}
	}
	if total > logs.MaxKept || page.Missed == 0 || page.Missed+uint64(len(page.Records)) != 199 {
		t.Errorf("%d records of %d bytes, and %d missed", len(page.Records), total, page.Missed)
	}
}

func BenchmarkLog(b *testing.B) {
	logger := slog.New(logs.New(io.Discard, logs.Options{}).Handler()).With("path", "/objects/a")
	for b.Loop() {
		logger.Info("served", "status", 200, "client", "127.0.0.1:4000")
	}
}
