// Package tree times "kin tree --values" as a user runs it: one process asks
// another over a unix socket.
package tree

import (
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/kin/kin/internal/hosttest"
)

func BenchmarkTreeValues(b *testing.B) {
	kin, host := hosttest.Build(b, "cmd/kin"), filepath.Join(b.TempDir(), "host")
	if out, err := exec.Command("go", "build", "-o", host, "./host").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	for _, shape := range []struct {
		name   string
		fanout int
	}{{"flat", 1 << 30}, {"nested", 10}} {
		for _, objects := range []int{10_000, 100_000} {
			b.Run(fmt.Sprintf("%s/%d", shape.name, objects), func(b *testing.B) {
				b.Setenv("OBJECTS", strconv.Itoa(objects))
				b.Setenv("FANOUT", strconv.Itoa(shape.fanout))
				socket := hosttest.Kin(b, host)
				for b.Loop() {
					out, err := exec.Command(kin, "tree", "--values", "--connect", "unix:"+socket).Output()
					if n := bytes.Count(out, []byte("size = 64M\n")); err != nil || n != objects {
						b.Fatalf("%d objects were printed: %v", n, err)
					}
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*objects), "ns/object")
			})
		}
	}
}
