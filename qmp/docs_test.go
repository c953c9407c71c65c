package qmp

import (
	"bufio"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/kin/kin"
)

// The class cache is defined in example_test.go.
func TestManual(t *testing.T) {
	manual := string(must(os.ReadFile("../docs/qmp.md")))
	s := newHost(t).server
	for _, name := range s.commandNames() {
		if !strings.Contains(manual, "`"+name+"`") {
			t.Errorf("the manual lacks %s", name)
		}
	}
	conn := must(net.Dial("unix", serveUnix(t, s)))
	defer conn.Close()
	in := bufio.NewReader(conn)
	must(in.ReadString('\n'))
	for line := range strings.Lines(manual) {
		if request, ok := strings.CutPrefix(line, "-> "); ok {
			io.WriteString(conn, request)
		} else if want, ok := strings.CutPrefix(strings.TrimSpace(line), "<- "); ok {
			want, _, _ = strings.Cut(want, "...")
			if got := must(in.ReadString('\n')); !strings.HasPrefix(got, want) {
				t.Errorf("\n got %swant %s", got, want)
			}
		}
	}
}

func BenchmarkLargeTree(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		h := newHost(b)
		for i := range n {
			h.add("l"+strconv.Itoa(i), kin.New[lamp]())
		}
		for _, c := range [][2]string{
			{"kin-list-children", `{'path':'/','from':'l5000','limit':100}`},
			{"kin-search", `{'text':'l999','limit':100}`},
			{"kin-search", `{'links':true}`},
			{"kin-describe-object", `{'path':'/'}`},
		} {
			b.Run(strconv.Itoa(n)+"/"+c[0], func(b *testing.B) {
				for b.Loop() {
					h.do(c[0], c[1])
				}
			})
		}
	}
}
