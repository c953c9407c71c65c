package kin

import (
	"context"
	"log/slog"
	"sync"
)

// An object's logger and its level are services. The logger with the object's path
// is made at the first call, and kept among the object's own services.

// Logger returns the nearest *slog.Logger service, or the default logger,
// with the attribute "path" set to o's. It obeys [SetLogLevel]. For an object in
// a tree it is cheap enough to call for each record.
func Logger(obj Instance) *slog.Logger {
	o := handle(obj)
	base, _ := Service[*slog.Logger](o)
	if base == nil {
		base = slog.Default()
	}
	if kept, _ := ownService[keptLogger](o); kept.base == base {
		return kept.logger
	}
	n := o.node.Load()
	committed := n != nil && n.home.Load() != nil // so the path that is read next is final
	logger := slog.New(&objectHandler{base: base.Handler(), o: o, path: o.label()})
	if committed {
		Provide(o, keptLogger{base, logger})
	}
	return logger
}

// A keptLogger is what Logger last returned for an object, and what it made that from.
type keptLogger struct{ base, logger *slog.Logger }

// An ownLevel is the service that holds what SetLogLevel was given.
type ownLevel struct{ slog.Leveler }

// SetLogLevel makes level the lowest that the [Logger] of o and of its descendants
// passes on, in place of their handler's. Loggers that are in use follow it at
// once. With nil, o goes by its parent again.
func SetLogLevel(o Instance, level slog.Leveler) {
	handle(o).mustBeReal("set the log level")
	entry := keyed{key: typeKey[ownLevel]()}
	if level != nil {
		entry.value = addrOf(&ownLevel{level})
	}
	swapKeyed(&handle(o).ensureNode().services, entry)
}

// LogLevel returns what [SetLogLevel] said of o itself, or nil.
func LogLevel(o Instance) slog.Leveler {
	handle(o).mustBeReal("read the log level")
	level, _ := ownService[ownLevel](handle(o))
	return level.Leveler
}

// An objectHandler asks its object for the level each time, as that may change.
type objectHandler struct {
	base slog.Handler
	o    *Object

	// Many loggers are called only at a level that is off. So base gets the path
	// only once a record or an attribute follows it.
	path     string // empty if base has it already
	once     sync.Once
	withPath slog.Handler
}

func (h *objectHandler) next() slog.Handler {
	if h.path == "" {
		return h.base
	}
	h.once.Do(func() { h.withPath = h.base.WithAttrs([]slog.Attr{slog.String("path", h.path)}) })
	return h.withPath
}

func (h *objectHandler) Handle(ctx context.Context, r slog.Record) error {
	return h.next().Handle(ctx, r)
}

func (h *objectHandler) Enabled(ctx context.Context, level slog.Level) bool {
	if h.o.peer() != nil { // the real object decides, as each record reaches it
		return true
	}
	if lowest, ok := Service[ownLevel](h.o); ok {
		return level >= lowest.Level()
	}
	return h.base.Enabled(ctx, level)
}

func (h *objectHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return &objectHandler{base: h.next().WithAttrs(attrs), o: h.o}
}

func (h *objectHandler) WithGroup(name string) slog.Handler {
	return &objectHandler{base: h.next().WithGroup(name), o: h.o}
}
