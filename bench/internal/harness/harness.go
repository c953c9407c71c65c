//go:build linux

// Package harness times the peers that are written in Go.
package harness

import (
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

// This mirrors bench.h, except that the clock is the CPU time of the whole
// process on one P, so that the collector's work is charged to the op.

// A Kind says how a case is measured.
type Kind int

const (
	Loop      Kind = 0
	Allocates Kind = 1 << iota // repetitions long enough to span collections
	Aside                      // outside the op's definition: verbose output only
	Threads                    // on two goroutines at once, wall time
	HeapBytes                  // heap growth per iteration
	Define                     // cannot be undone: a fixed count, after everything else
)

const (
	maxRounds = 25
	nObjects  = 100000
	repNs     = 1e6
	longRepNs = 15e6

	// DefineReps and DefineBatch are the repetitions of a Define case, and their length.
	DefineReps, DefineBatch = 10, 50

	// Stages is the length of a Chain's list, and Siblings the width of each level of a tree.
	Stages, Siblings = 8, 8
)

// A Case is one way to do an op. Of several, the fastest is the peer's figure.
type Case struct {
	Op, How string
	Run     func(n int)
	Kind    Kind
}

// Check stops the run if a result is wrong.
func Check(ok bool) {
	if !ok {
		panic("check failed")
	}
}

// Series is the sum of i + k for i in [0, n).
func Series(n, k int) int { return n*(n-1)/2 + n*k }

// TimeoutFor returns a timeout in range, which differs from that for i-1.
func TimeoutFor(i int) time.Duration { return time.Duration(1+i&1023) * time.Millisecond }

var treesGiven atomic.Int32

// NextTree returns 0 and 1 in turn, so that two threads get a tree each.
func NextTree() int { return int(treesGiven.Add(1) & 1) }

func cpuNs() int64 {
	const clockProcessCPUTime = 2
	var t syscall.Timespec
	_, _, errno := syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, clockProcessCPUTime, uintptr(unsafe.Pointer(&t)), 0)
	Check(errno == 0)
	return t.Nano()
}

func cpuPerOp(run func(int), n int) float64 {
	start := cpuNs()
	run(n)
	return float64(cpuNs()-start) / float64(n)
}

func wallPerOp(run func(int), n int) float64 {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	var (
		ready      atomic.Int32
		done       sync.WaitGroup
		start, end [2]time.Duration
	)
	origin := time.Now()
	for w := range 2 {
		done.Add(1)
		go func() {
			defer done.Done()
			for ready.Add(1); ready.Load() < 2; {
			}
			start[w] = time.Since(origin)
			run(n)
			end[w] = time.Since(origin)
		}()
	}
	done.Wait()
	return float64(max(end[0], end[1])-min(start[0], start[1])) / float64(n)
}

func bytesPerOp(run func(int)) float64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	run(nObjects)
	runtime.ReadMemStats(&after)
	return math.Round(float64(after.TotalAlloc-before.TotalAlloc) / nObjects)
}

// measure runs one repetition of n iterations, and returns the cost of one.
func (c Case) measure(n int) float64 {
	if c.Kind&Threads != 0 {
		return wallPerOp(c.Run, n)
	}
	return cpuPerOp(c.Run, n)
}

// figureOf returns the least of the repetitions, or on two threads their median:
// there the least is the one in which the threads overlapped least.
func (c Case) figureOf(costs []float64) float64 {
	slices.Sort(costs)
	if c.Kind&Threads != 0 {
		return costs[len(costs)/2]
	}
	return costs[0]
}

func rounds() int {
	text := os.Getenv("PEERS_ROUNDS")
	if text == "" {
		return maxRounds
	}
	n, err := strconv.Atoi(text)
	Check(err == nil && n > 0 && n <= maxRounds)
	return n
}

func calibrate(c Case) int {
	target := repNs
	if c.Kind&(Allocates|Threads) != 0 {
		target = longRepNs
	}
	c.Run(1)
	for n := 16; ; n *= 2 {
		if each := c.measure(n); each*float64(n) >= target/4 {
			return int(target/each) + 1
		}
	}
}

// Main runs the cases that the arguments name, or all, and prints their figures.
func Main(peer string, all []Case) {
	runtime.GOMAXPROCS(1)
	verbose := os.Getenv("PEERS_VERBOSE") != ""
	cases := slices.DeleteFunc(all, func(c Case) bool {
		return len(os.Args) > 1 && !slices.Contains(os.Args[1:], c.Op) || c.Kind&Aside != 0 && !verbose
	})

	counts, costs := make([]int, len(cases)), make([][]float64, len(cases))
	for k, c := range cases {
		if c.Kind&HeapBytes != 0 {
			costs[k] = []float64{bytesPerOp(c.Run)}
		} else if c.Kind&Define == 0 {
			counts[k] = calibrate(c)
		}
	}
	for range rounds() {
		for k, c := range cases {
			if counts[k] > 0 {
				costs[k] = append(costs[k], c.measure(counts[k]))
			}
		}
	}
	for k, c := range cases {
		for r := 0; r < DefineReps && c.Kind&Define != 0; r++ {
			costs[k] = append(costs[k], c.measure(DefineBatch))
		}
	}

	var ops []string
	figure := map[string]float64{}
	for k, c := range cases {
		cost := c.figureOf(costs[k])
		if c.Kind&Aside != 0 {
			c.How = "(aside) " + c.How
		} else if old, ok := figure[c.Op]; ok {
			figure[c.Op] = min(old, cost)
		} else {
			ops, figure[c.Op] = append(ops, c.Op), cost
		}
		if verbose {
			fmt.Fprintf(os.Stderr, "# %s\t%s\t%.2f\t%s\n", c.Op, peer, cost, c.How)
		}
	}
	for _, op := range ops {
		fmt.Printf("%s\t%s\t%.2f\n", op, peer, figure[op])
	}
}
