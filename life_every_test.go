package kin_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kin/kin"
)

func TestEveryTicksWhileInService(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root, o, start := kin.NewRoot(), kin.New[kin.Container](), time.Now()
		var ticks []time.Duration
		kin.Every(o, time.Second, func(context.Context) error {
			ticks = append(ticks, time.Since(start))
			return nil
		})
		time.Sleep(10 * time.Second)
		if err := kin.Add(t.Context(), root, "o", o); err != nil {
			t.Fatal(err)
		}
		time.Sleep(2500 * time.Millisecond)
		if err := kin.Close(t.Context(), root); err != nil {
			t.Fatal(err)
		}
		time.Sleep(10 * time.Second)
		if want := []time.Duration{11 * time.Second, 12 * time.Second}; !slices.Equal(ticks, want) {
			t.Errorf("ticks at %v, want %v", ticks, want)
		}
	})
}
