package guest

import (
	"context"
	"log/slog"
	"math"
	"slices"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/boundary/wire"
	"github.com/kin/kin/visit"
)

// A logHandler passes records to the host's logger for an object, or for the module.
type logHandler struct {
	of     *kin.Object
	attrs  []wire.Attr
	prefix string // of the open groups
}

func (logHandler) Enabled(context.Context, slog.Level) bool { return true }

func (h logHandler) Handle(ctx context.Context, r slog.Record) error {
	attrs := slices.Clip(h.attrs)
	for a := range r.Attrs {
		attrs = flatten(attrs, h.prefix, a)
	}
	if shadowOf(h.of) == nil {
		h.of = nil
	}
	_, err := ask(context.WithoutCancel(ctx), wire.Header{Op: wire.OpLog}, h.of, func(e *wire.Encoder) error {
		_ = e.Int(new(int64(r.Level))) // it cannot fail
		e.PutString(r.Message)
		return visit.Value(e, &attrs)
	})
	return err
}

func (h logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.attrs = slices.Clip(h.attrs)
	for _, a := range attrs {
		h.attrs = flatten(h.attrs, h.prefix, a)
	}
	return h
}

func (h logHandler) WithGroup(name string) slog.Handler {
	h.prefix += name + "."
	return h
}

// flatten appends a as booleans, numbers and strings under dotted keys.
func flatten(attrs []wire.Attr, prefix string, a slog.Attr) []wire.Attr {
	v := a.Value.Resolve()
	switch k := v.Kind(); {
	case k == slog.KindGroup:
		if a.Key != "" {
			prefix += a.Key + "."
		}
		for _, member := range v.Group() {
			attrs = flatten(attrs, prefix, member)
		}
		return attrs
	case k == slog.KindBool, k == slog.KindInt64, k == slog.KindUint64,
		k == slog.KindFloat64 && math.Abs(v.Float64()) <= math.MaxFloat64:
		return append(attrs, wire.Attr{Key: prefix + a.Key, Value: v.Any()})
	}
	return append(attrs, wire.Attr{Key: prefix + a.Key, Value: v.String()})
}
