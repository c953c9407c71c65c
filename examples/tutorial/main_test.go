package main

import (
	"bufio"
	"io"
	"testing"

	"github.com/kin/kin/kintest"
)

func TestReminder(t *testing.T) {
	tree := kintest.NewTree(t)
	r, w := io.Pipe()
	defer r.Close()
	kintest.Add[Reminder](tree, "r", kintest.Props{"text": "stretch", "out": kintest.Fake(tree, w)})
	if line, _ := bufio.NewReader(r).ReadString('\n'); line != "stretch\n" {
		t.Errorf("got %q", line)
	}
}
