//go:build linux

package main

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kin/kin/bench/internal/harness"
)

// The part of the fixture that has defaults, ranges, links, trees and shared objects.

type Route struct {
	Root
	timeout           atomic.Int64
	Retries           int32
	Prefix            string
	backend, fallback Sized
}

//go:noinline
func newRoute() *Route {
	r := &Route{Retries: 3, Prefix: "/"}
	r.timeout.Store(int64(30 * time.Second))
	return r
}

//go:noinline
func (r *Route) SetTimeout(d time.Duration) bool {
	if d < time.Millisecond || d > time.Hour {
		return false
	}
	r.timeout.Store(int64(d))
	return true
}

type treeNode struct {
	children map[string]*treeNode
	onAttach func()
}

type tree struct {
	mu   sync.RWMutex
	root treeNode
	_    [64]byte // keeps the next tree's lock out of this cache line
}

func (t *tree) add(parent *treeNode, name string, child *treeNode) {
	if parent.onAttach != nil {
		parent.onAttach()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if parent.children == nil {
		parent.children = map[string]*treeNode{}
	}
	parent.children[name] = child
}

func (t *tree) remove(parent *treeNode, name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(parent.children, name)
}

func (t *tree) resolve(path string) *treeNode {
	t.mu.RLock()
	defer t.mu.RUnlock()
	at := &t.root
	for name := range strings.SplitSeq(strings.TrimPrefix(path, "/"), "/") {
		if at = at.children[name]; at == nil {
			break
		}
	}
	return at
}

var (
	route    *Route
	stages   []Sized
	linkLock sync.RWMutex
	trees    [2]tree
	deepest  [2]*treeNode
	deepPath = strings.Clone("/node4/node4/node4")
)

func linkFollow(n int) {
	sum := 0
	for range n {
		linkLock.RLock()
		sum += route.backend.Size()
		linkLock.RUnlock()
	}
	harness.Check(sum == n)
}

func listFollow(n int) {
	sum := 0
	for range n {
		linkLock.RLock()
		for _, stage := range stages {
			sum += stage.Size()
		}
		linkLock.RUnlock()
	}
	harness.Check(sum == n*harness.Stages)
}

func setRanged(n int) {
	for i := range n {
		harness.Check(route.SetTimeout(harness.TimeoutFor(i)))
	}
	harness.Check(time.Duration(route.timeout.Load()) == harness.TimeoutFor(n-1) && !route.SetTimeout(0))
}

func newConfigured(n int) {
	for range n {
		harness.Check(newRoute().Retries == 3)
	}
}

func resolvePath(n int) {
	k := harness.NextTree()
	for range n {
		harness.Check(trees[k].resolve(deepPath) == deepest[k])
	}
}

func addRemove(n int) {
	attached := 0
	holder := &treeNode{onAttach: func() { attached++ }}
	for range n {
		trees[0].add(holder, "child", new(treeNode))
		trees[0].remove(holder, "child")
	}
	harness.Check(attached == n)
}

func makeRoute() {
	route = newRoute()
	route.backend, route.fallback = &Leaf{Count: 1}, nil
	for range harness.Stages {
		stages = append(stages, &Leaf{Count: 1})
	}
	for k := range trees {
		at := &trees[k].root
		for range 3 {
			for i := range harness.Siblings {
				trees[k].add(at, fmt.Sprint("node", i), new(treeNode))
			}
			at = at.children["node4"]
		}
		deepest[k] = at
	}
}
