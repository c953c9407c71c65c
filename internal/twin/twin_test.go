package main

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/kin/kin"
	"github.com/kin/kin/qmp"
	"github.com/kin/kin/visit/jsonvisit"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newTree(t *testing.T) *kin.Object {
	root := kin.NewRoot()
	t.Cleanup(func() {
		if err := kin.Close(context.Background(), root); err != nil {
			t.Error(err)
		}
	})
	must(kin.EnsureContainer(t.Context(), root, "objects"))
	return root
}

func TestTranscripts(t *testing.T) {
	dir := must(os.MkdirTemp("", "twin")) // t.TempDir may be too long for a socket
	defer os.RemoveAll(dir)
	socket := filepath.Join(dir, "s")
	go qmp.NewServer(newTree(t)).Serve(t.Context(), must(qmp.Listen("unix:"+socket, nil)))
	for line := range bytes.Lines(must(os.ReadFile("testdata/cases.jsonl"))) {
		var c transcript
		unmarshal(t, line, &c)
		t.Run(c.Name, func(t *testing.T) { replay(t, socket, c) })
	}
}

func TestKeyValue(t *testing.T) {
	for line := range bytes.Lines(must(os.ReadFile("testdata/keyval.jsonl"))) {
		var c struct {
			Name, Arg string
			Expect    object
		}
		unmarshal(t, line, &c)
		t.Run(c.Name, func(t *testing.T) {
			root := newTree(t)
			if _, err := qmp.AddObject(t.Context(), root, c.Arg); (err == nil) != (c.Expect != nil) {
				t.Fatalf("%s: got %v, want %v", c.Arg, err, c.Expect)
			}
			client := must(qmp.NewServer(root).Connect(t.Context()))
			defer client.Close()
			for name, want := range c.Expect {
				var got any
				value := must(qmp.QOMGet.Call(t.Context(), client, qmp.PropertyArgs{Path: "/objects/x", Property: name}))
				if unmarshal(t, must(jsonvisit.Marshal(value)), &got); !reflect.DeepEqual(got, want) {
					t.Errorf("%s: %s is %v, want %v", c.Arg, name, got, want)
				}
			}
		})
	}
}
