package main

import (
	"bytes"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kin/kin/kintest"
)

func TestReminder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tree := kintest.NewTree(t)
		var out bytes.Buffer
		kintest.Add[Reminder](tree, "r", kintest.Props{"text": "stretch", "every": "1h", "out": kintest.Fake(tree, &out)})
		time.Sleep(150 * time.Minute)
		synctest.Wait()
		if got := out.String(); got != "stretch\nstretch\n" {
			t.Errorf("got %q", got)
		}
	})
}
