package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"maps"
	"net"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

// A transcript is a line of testdata/cases.jsonl; testdata/README.md has the
// format. The replayer uses encoding/json, to stay independent of kin's codecs.
type transcript struct {
	Name      string
	Negotiate any
	Steps     []struct {
		Send      any
		Expect    []object
		Reconnect bool
	}
}

type object = map[string]any

func unmarshal(t *testing.T, data []byte, v any) {
	t.Helper()
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	if err := d.Decode(v); err != nil {
		t.Fatalf("%.200s: %v", data, err)
	}
}

type replayer struct {
	*testing.T
	conn net.Conn
	in   *bufio.Reader
	held object
}

func (r *replayer) connect(socket string, negotiate any) {
	conn, err := net.Dial("unix", socket)
	if err != nil {
		r.Fatal(err)
	}
	r.Cleanup(func() { conn.Close() })
	conn.SetDeadline(time.Now().Add(time.Minute))
	r.conn, r.in = conn, bufio.NewReader(conn)
	hello := r.read()["QMP"].(object)
	r.checkVersion(hello["version"])
	offered, _ := json.Marshal(hello["capabilities"].([]any))
	switch negotiate {
	case false:
		return
	case "offered":
		r.send(`{"execute":"qmp_capabilities","arguments":{"enable":` + string(offered) + `}}`)
	default:
		r.send(`{"execute":"qmp_capabilities"}`)
	}
	r.expect(object{"return": object{}})
}

// send writes one byte for each character.
func (r *replayer) send(s string) {
	var raw []byte
	for _, c := range s {
		raw = append(raw, byte(c))
	}
	if _, err := r.conn.Write(raw); err != nil {
		r.Fatal(err)
	}
}

func (r *replayer) read() (msg object) {
	if msg, r.held = r.held, nil; msg != nil {
		return msg
	}
	line, err := r.in.ReadString('\n')
	if err != nil || !strings.HasSuffix(line, "\r\n") || strings.ContainsFunc(line, func(c rune) bool { return c > 127 }) {
		r.Fatalf("want an ASCII line that ends in CR LF, got %.200q, %v", line, err)
	}
	unmarshal(r.T, []byte(line), &msg)
	return msg
}

func (r *replayer) expect(want object) {
	r.check(want, r.read())
	for want["repeat"] == true {
		got := r.read()
		if _, hasID := got["id"]; hasID || got["error"] == nil {
			r.held = got
			return
		}
		r.check(want, got)
	}
}

func (r *replayer) check(want, got object) {
	want, only, shape := maps.Clone(want), want["only"], want["shape"]
	maps.DeleteFunc(want, func(k string, _ any) bool { return k == "only" || k == "shape" || k == "repeat" })
	switch e, failed := got["error"].(object); {
	case failed && want["error"] != nil && e["desc"].(string) != "":
		got["error"] = e["class"]
	case failed:
	case shape == "version":
		r.checkVersion(got["return"])
		want["return"] = got["return"]
	case shape == "schema":
		got["return"] = r.signatures(got["return"].([]any), want["return"].(object))
	case only != nil:
		got["return"] = restrict(got["return"], only.([]any))
	}
	if !reflect.DeepEqual(got, want) {
		r.Fatalf("\n got %.300v\nwant %.300v", got, want)
	}
}

func (r *replayer) checkVersion(v any) {
	_, ok := v.(object)["package"].(string)
	for _, part := range []string{"major", "minor", "micro"} {
		if _, number := v.(object)["qemu"].(object)[part].(json.Number); !ok || !number {
			r.Fatalf("not a version: %v", v)
		}
	}
}

// restrict keeps the named members of an object, or the named entries of a list.
func restrict(v any, names []any) any {
	if o, ok := v.(object); ok {
		maps.DeleteFunc(o, func(k string, _ any) bool { return !slices.Contains(names, any(k)) })
		return o
	}
	list := slices.DeleteFunc(v.([]any), func(e any) bool { return !slices.Contains(names, e.(object)["name"]) })
	for _, e := range list {
		restrict(e, []any{"name", "type", "parent", "abstract"})
	}
	slices.SortFunc(list, func(a, b any) int { return strings.Compare(a.(object)["name"].(string), b.(object)["name"].(string)) })
	return list
}

// signatures checks that the schema is closed, and describes the commands.
func (r *replayer) signatures(schema []any, commands object) object {
	byName := map[any]object{}
	for _, e := range schema {
		byName[e.(object)["name"]] = e.(object)
	}
	if len(byName) != len(schema) {
		r.Fatal("names in the schema are not unique")
	}
	for _, e := range byName {
		refs := []any{e["arg-type"], e["ret-type"], e["element-type"]}
		if e["meta-type"] == "object" {
			for _, m := range e["members"].([]any) {
				refs = append(refs, m.(object)["type"])
			}
		}
		if slices.ContainsFunc(refs, func(ref any) bool { return ref != nil && byName[ref] == nil }) {
			r.Fatalf("%v names an unknown type", e)
		}
	}
	var kind func(name any) any
	kind = func(name any) any {
		switch e := byName[name]; e["meta-type"] {
		case "array":
			return []any{kind(e["element-type"])}
		case "builtin":
			return e["json-type"]
		default:
			return e["meta-type"]
		}
	}
	found := object{}
	for name := range commands {
		arguments := object{}
		for _, m := range byName[byName[name]["arg-type"]]["members"].([]any) {
			member := m.(object)["name"].(string)
			if _, optional := m.(object)["default"]; optional {
				member += "?"
			}
			arguments[member] = kind(m.(object)["type"])
		}
		found[name] = object{"arguments": arguments, "returns": kind(byName[name]["ret-type"])}
	}
	return found
}

func replay(t *testing.T, socket string, c transcript) {
	r := &replayer{T: t}
	r.connect(socket, c.Negotiate)
	for _, step := range c.Steps {
		if step.Reconnect {
			r.conn.Close()
			r.connect(socket, c.Negotiate)
			continue
		}
		if parts, ok := step.Send.([]any); ok {
			for _, part := range parts {
				r.send(part.(string))
				time.Sleep(time.Millisecond) // so that the parts likely arrive apart
			}
		} else {
			r.send(step.Send.(string))
		}
		for _, want := range step.Expect {
			r.expect(want)
		}
	}
	r.send(`{"execute":"query-version","id":"end"}`)
	if got := r.read(); got["id"] != "end" {
		t.Errorf("a surplus reply: %.300v", got)
	}
}
