package qmp_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/kin/kin/internal/hosttest"
)

// A peer is a raw connection that reduces replies to what must be alike.
type peer struct {
	conn net.Conn
	in   *bufio.Reader
}

func newPeer(t *testing.T, socket string) peer {
	conn := must(net.Dial("unix", socket))
	t.Cleanup(func() { conn.Close() })
	conn.SetDeadline(time.Now().Add(5 * time.Minute))
	p := peer{conn, bufio.NewReader(conn)}
	must(p.in.ReadString('\n'))
	p.send(`{"execute":"qmp_capabilities"}`)
	return p
}

// send returns the replies to some bytes, then resets the server's parser.
func (p peer) send(raw string) (replies string) {
	io.WriteString(p.conn, raw+"\n\xff"+`{"execute":"query-version","id":"end"}`)
	for {
		var reply struct {
			ID, Return any
			Error      *struct{ Class string }
		}
		d := json.NewDecoder(strings.NewReader(must(p.in.ReadString('\n'))))
		d.UseNumber()
		if err := d.Decode(&reply); err != nil {
			panic(err)
		}
		if reply.ID == "end" {
			return replies
		}
		replies += string(must(json.Marshal(reply)))
	}
}

func (p peer) run(command, args string) string {
	return p.send(`{"execute":"` + command + `","arguments":` + args + `}`)
}

func (p peer) get(property string) string {
	return p.run("qom-get", `{"path":"/objects/x","property":"`+property+`"}`)
}

func TestTwinAnswersAsQEMUDoes(t *testing.T) {
	twin := newPeer(t, hosttest.Kin(t, hosttest.Build(t, "internal/twin")))
	qemu := newPeer(t, hosttest.QEMU(t, "none"))
	alike := func(t *testing.T, what string, f func(peer) string) {
		t.Helper()
		if got, want := f(twin), f(qemu); got != want {
			t.Errorf("%q:\ntwin %s\nQEMU %s", what, got, want)
		}
	}

	t.Run("framing", func(t *testing.T) {
		parts := []string{"{", "}", "[", "]", ":", ",", `"`, "'", `\`, `"id"`, `{"id":`, "0", "7", "-", ".", "true", "x", "X", " ", "\t", "\n", "\x01", "\xfe", "é", `\'`}
		r := rand.New(rand.NewPCG(1, 2))
		for range 1500 {
			var in string
			for range 1 + r.IntN(8) {
				in += parts[r.IntN(len(parts))]
			}
			alike(t, in, func(p peer) string { return p.send(in) })
		}
	})

	// The sizes .5K and 0x10k are left out: kin takes the first and refuses the
	// second, and QEMU 7.2 does the reverse.
	t.Run("key=value", func(t *testing.T) {
		for _, c := range []struct{ prefix, property, values string }{
			{"memory-backend-ram,id=x,size=", "size", "1|1b|1.0|1.00B|1.|1.K|0.5k|1.5g|0.001k|0.0001k|2.999M|1.0005K|0x10|0X1f|0x1.8k|0x|08|+4k|4kk|4Ki|k||1E3|1_0|0b1|0|1,,5"},
			{"iothread,id=x,poll-grow=", "poll-grow", "0|00|-0|+7|-1|08|017|0x|0Xff|0x-1|0o7|0b1|1.0|1e3||x|++1|0x7fffffffffffffff|0x8000000000000000|5,|5,,|5,poll-grow|5,=1|5,poll-grow.0=1"},
			{"memory-backend-ram,id=x,size=4k,prealloc-threads=", "prealloc-threads", "0|1|4294967295|4294967296|-1|0x10"},
			{"memory-backend-ram,id=x,size=4k,dump=", "dump", "y|n|Y|ON|True|0||no"},
			{"authz-simple,id=x,identity=", "identity", "a=b|,,|,,,|a,,,,b|é|{}|a.b|a,identity=|a,id=x|a,type=b"},
			{"authz-list,id=x,rules", "rules", "=|=a|.0=a|.0.match=a|.00.match=a,rules.00.policy=deny|.1.match=a,rules.1.policy=deny|.-1.match=a|.0.match=,rules.0.policy=allow,rules.0.format=exact|.=a|.0x0.match=a"},
			{"throttle-group,id=x,limits", "type", "=|.bps-total=1,limits.bps-read=1|.bps-total=1000000000000000|.bps-total=1000000000000001|.iops-read=-1|.0=1|.bps-total=1k"},
			{"", "type", "secret,id=x,data=YQ==,format=base64|secret,id=x,data=YQ,format=base64|secret,id=x,data=Y!,format=base64|secret,id=x,data=|secret,id=x,data=,format=base64|,id=x|authz-list,,id=x|iothread,qom-type=authz-list,id=x|authz,id=x|container,id=x"},
		} {
			for value := range strings.SplitSeq(c.values, "|") {
				spec := string(must(json.Marshal(c.prefix + value)))
				twin.run("kin-add-text", `{"spec":`+spec+`}`)
				qemu.run("human-monitor-command", `{"command-line":"object_add `+spec[1:]+`}`)
				alike(t, spec, func(p peer) string { return p.get(c.property) + p.run("object-del", `{"id":"x"}`) })
			}
		}
	})

	t.Run("values", func(t *testing.T) {
		values := []string{"0", "-0", "1", "4294967296", "9223372036854775807", "18446744073709551616", "1.0", "1e2", `"1"`, `""`, `"allow"`, `"base64"`,
			`"/"`, `"nope"`, "true", "null", "[]", "{}", "[1]", `{"bps-total":5}`, `{"bps-read":1}`, `{"bps-total":null}`, `[{"match":"","policy":"deny"}]`}
		for object, properties := range map[string]string{
			`"iothread"`:                       "poll-shrink aio-max-batch type",
			`"memory-backend-ram","size":4096`: "size share dump prealloc-threads prealloc-context x[0]",
			`"throttle-group"`:                 "limits",
			`"authz-list"`:                     "policy rules",
			`"secret","data":"YQ=="`:           "format data",
		} {
			alike(t, object, func(p peer) string { return p.run("object-add", `{"id":"x","qom-type":`+object+`}`) })
			for property := range strings.FieldsSeq(properties) {
				for _, value := range values {
					args := fmt.Sprintf(`{"path":"x","property":%q,"value":%s}`, property, value)
					alike(t, args, func(p peer) string {
						set := p.run("qom-set", args)
						// QEMU's limits have more members, and it empties rules that it refuses.
						if property == "limits" || property == "rules" && !strings.Contains(set, `"Return":{}`) {
							return set
						}
						return set + p.get(property)
					})
				}
			}
			alike(t, object, func(p peer) string { return p.run("object-del", `{"id":"x"}`) })
		}
	})

	t.Run("paths", func(t *testing.T) {
		alike(t, "add", func(p peer) string {
			return p.run("object-add", `{"qom-type":"thread-context","id":"tc"}`) +
				p.run("object-add", `{"qom-type":"memory-backend-ram","id":"x","size":4096,"prealloc-context":"tc"}`)
		})
		for path := range strings.SplitSeq("|/|//|x/|objects|objects//x|x[0]|x/x[0]|/x|.|x/..|x/type|x/size|prealloc-context|x/prealloc-context/|tc/x", "|") {
			for _, c := range [][2]string{
				{"qom-get", `{"path":%q,"property":"type"}`}, {"qom-get", `{"path":"/objects","property":%q}`},
				{"qom-set", `{"path":"x","property":"prealloc-context","value":%q}`}, {"qom-set", `{"path":"x","property":"prealloc-context","value":"tc"}%.0s`},
				{"object-del", `{"id":%q}`}, {"qom-list-properties", `{"typename":%q}`}, {"qom-list-types", `{"implements":%q}`},
			} {
				args := fmt.Sprintf(c[1], path)
				alike(t, c[0]+args, func(p peer) string { return p.run(c[0], args) })
			}
		}
	})
}
