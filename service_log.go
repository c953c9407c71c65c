package kin

import (
	"cmp"
	"context"
	"log/slog"
)

// Logger returns the nearest *slog.Logger service, or the default logger,
// with the attribute "path" set to o's. It obeys [SetLogLevel].
func Logger(obj Instance) *slog.Logger {
	o := handle(obj)
	l, _ := Service[*slog.Logger](o)
	return slog.New(objectHandler{cmp.Or(l, slog.Default()).Handler(), o}).With("path", o.label())
}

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
	slog.Handler
	o *Object
}

func (h objectHandler) Enabled(ctx context.Context, level slog.Level) bool {
	if h.o.peer() != nil { // the real object decides, as each record reaches it
		return true
	}
	if lowest, ok := Service[ownLevel](h.o); ok {
		return level >= lowest.Level()
	}
	return h.Handler.Enabled(ctx, level)
}

func (h objectHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return objectHandler{h.Handler.WithAttrs(attrs), h.o}
}

func (h objectHandler) WithGroup(name string) slog.Handler {
	return objectHandler{h.Handler.WithGroup(name), h.o}
}
