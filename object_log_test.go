package kin_test

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/kin/kin"
)

func TestLogLevelOfASubtree(t *testing.T) {
	root := kin.NewRoot()
	defer kin.Close(t.Context(), root)
	var out strings.Builder
	kin.Provide(root, slog.New(slog.NewTextHandler(&out, &slog.HandlerOptions{Level: slog.LevelWarn})))
	inner, err := kin.EnsureContainer(t.Context(), root, "/outer/inner")
	if err != nil {
		t.Fatal(err)
	}
	outer, log := kin.ChildOf(root, "outer"), kin.Logger(inner).With("a", 1).WithGroup("g")
	for _, c := range []struct {
		outer, inner slog.Leveler
		lines        int
	}{
		{nil, nil, 2}, {slog.LevelDebug, nil, 4}, {slog.LevelDebug, slog.LevelError, 1}, {slog.LevelInfo, nil, 3}, {nil, nil, 2},
	} {
		kin.SetLogLevel(outer, c.outer)
		kin.SetLogLevel(inner, c.inner)
		out.Reset()
		for level := slog.LevelDebug; level <= slog.LevelError; level += 4 {
			log.Log(t.Context(), level, "said")
		}
		kin.Logger(root).Info("outside the subtree")
		if got := strings.Count(out.String(), "\n"); got != c.lines || kin.LogLevel(inner) != c.inner {
			t.Errorf("with %v above %v, LogLevel is %v and the log has:\n%s", c.outer, c.inner, kin.LogLevel(inner), &out)
		}
	}
}

func TestLoggerFollowsItsObject(t *testing.T) {
	root, o := kin.NewRoot(), kin.New[kin.Container]()
	defer kin.Close(t.Context(), root)
	var first, second strings.Builder
	kin.Provide(root, slog.New(slog.NewTextHandler(&first, nil)))
	kin.Logger(o).Debug("before it has a path")
	if err := kin.Add(t.Context(), root, "o", o); err != nil {
		t.Fatal(err)
	}
	kin.Logger(o).Info("one")
	if n := testing.AllocsPerRun(10, func() { kin.Logger(o).Debug("off") }); n != 0 {
		t.Errorf("a call at a level that is off made %v allocations", n)
	}
	kin.Provide(root, slog.New(slog.NewTextHandler(&second, nil)))
	kin.Logger(o).Info("two")
	if !strings.HasSuffix(first.String(), "msg=one path=/o\n") || !strings.HasSuffix(second.String(), "msg=two path=/o\n") {
		t.Errorf("the first logger got %q, and the second %q", &first, &second)
	}
}
