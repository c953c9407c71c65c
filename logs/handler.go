package logs

import (
	"bytes"
	"context"
	"encoding"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/kin/kin/internal/errs"
)

// A handler turns a slog record into a Record, which is all text, so that keeping
// it keeps none of the caller's values.
type handler struct {
	log   *Log
	json  slog.Handler // nil if the log is text
	path  string
	attrs []Attr
	group string // the prefix of keys, such as "request."
}

func (h *handler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= h.log.options.Level.Level()
}

func (h *handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	next := *h
	next.attrs = slices.Clip(h.attrs)
	for _, a := range attrs {
		if next.path == "" && h.group == "" && a.Key == "path" && a.Value.Kind() == slog.KindString {
			next.path = a.Value.String()
		} else {
			next.attrs = h.flatten(next.attrs, h.group, a)
		}
	}
	if h.json != nil {
		next.json = h.json.WithAttrs(attrs)
	}
	return &next
}

func (h *handler) WithGroup(name string) slog.Handler {
	if name == "" {
		return h
	}
	next := *h
	next.group += name + "."
	if h.json != nil {
		next.json = h.json.WithGroup(name)
	}
	return &next
}

type unkeptKey struct{}

// Unkept returns a context whose records are written, but not kept for [Log.Read].
func Unkept(ctx context.Context) context.Context { return context.WithValue(ctx, unkeptKey{}, true) }

func (h *handler) Handle(ctx context.Context, r slog.Record) error {
	record := h.convert(r)
	if ctx.Value(unkeptKey{}) == nil {
		h.log.recent.add(record)
	}
	if h.json != nil {
		return h.json.Handle(ctx, r)
	}
	_, err := h.log.Write(append(record.appendText(make([]byte, 0, 256)), '\n'))
	return err
}

// format returns a record as a line, without logging it.
func (l *Log) format(r slog.Record) []byte {
	if !l.options.JSON {
		return append((&handler{log: l}).convert(r).appendText(nil), '\n')
	}
	var line bytes.Buffer
	slog.NewJSONHandler(&line, nil).Handle(context.Background(), r)
	return line.Bytes()
}

func (h *handler) convert(r slog.Record) Record {
	attrs := append(make([]Attr, 0, len(h.attrs)+r.NumAttrs()), h.attrs...)
	for a := range r.Attrs {
		attrs = h.flatten(attrs, h.group, a)
	}
	return Record{Time: r.Time, Level: r.Level, Path: h.path, Message: r.Message, Attrs: attrs}.bounded()
}

func (h *handler) flatten(attrs []Attr, prefix string, a slog.Attr) []Attr {
	v := a.Value.Resolve()
	switch {
	case v.Kind() == slog.KindGroup:
		if a.Key != "" {
			prefix += a.Key + "."
		}
		for _, member := range v.Group() {
			attrs = h.flatten(attrs, prefix, member)
		}
		return attrs
	case a.Key == "" && v.Any() == nil:
		return attrs
	}
	return append(attrs, Attr{prefix + a.Key, h.text(v)})
}

// text spells a value by the methods that slog's handler for the log's format
// would call, so that a Record shows nothing that a value hides from the log.
func (h *handler) text(v slog.Value) (text string) {
	if v.Kind() == slog.KindTime {
		return v.Time().Format(time.RFC3339Nano)
	}
	if v.Kind() != slog.KindAny {
		return v.String()
	}
	err := errs.Protect(func() (err error) {
		text, err = h.textOfAny(v.Any())
		return err
	})
	if err != nil {
		return "!ERROR:" + err.Error()
	}
	return text
}

func (h *handler) textOfAny(x any) (string, error) {
	if h.log.options.JSON {
		_, marshals := x.(json.Marshaler)
		if err, ok := x.(error); ok && !marshals {
			return err.Error(), nil
		}
		data, err := json.Marshal(x)
		text := string(data)
		if len(data) > 0 && data[0] == '"' {
			err = json.Unmarshal(data, &text)
		}
		return text, err
	}
	switch x := x.(type) {
	case encoding.TextMarshaler:
		data, err := x.MarshalText()
		return string(data), err
	case []byte:
		return string(x), nil
	}
	return fmt.Sprintf("%+v", x), nil
}
