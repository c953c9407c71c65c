package qmp

import (
	"errors"
	"fmt"
	"log/slog"
	"testing"

	"github.com/kin/kin"
)

func TestHealthWatchAndPages(t *testing.T) {
	ctx, root := t.Context(), kin.NewRoot()
	defer root.Release()
	kin.Provide(root, slog.New(slog.DiscardHandler))
	client := must(NewServer(root).Connect(ctx))
	defer client.Close()
	a, b := must(kin.EnsureContainer(ctx, root, "/x/a")), must(kin.EnsureContainer(ctx, root, "/x/b"))
	watch := must(client.Watch(ctx, WatchArgs{Path: "/", Health: true}))
	expect := func(got any, want string) {
		t.Helper()
		if fmt.Sprint(got) != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
	kin.Degrade(a, errors.New("slow"))
	kin.Fail(b, errors.New("broken"))

	report := must(ListUnhealthy.Call(ctx, client, HealthArgs{Offset: 1, Limit: 1}))
	expect([]any{report.Condition, report.Failed, report.Degraded, len(report.Entries), report.Entries[0].Path}, "[failed 1 1 1 /x/a]")
	x := must(ListChildren.Call(ctx, client, ChildrenArgs{Path: "/"})).Entries[0]
	expect(x.Condition+"/"+x.Below, "/failed")

	kin.Degrade(a, nil)
	if err := kin.Remove(ctx, b); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"[/x/a degraded slow]", "[/x/b failed broken]", "[/x/a ok ]", "[/x/b ok ]"} {
		c := must(watch.Next(ctx))
		expect([]string{c.Path, c.Health.Condition, c.Health.Cause}, want)
	}
}
