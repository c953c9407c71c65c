package web_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/kin/kin"
	"github.com/kin/kin/qmp"
	"github.com/kin/kin/web"
)

func Example() {
	root := kin.NewRoot()
	defer kin.Close(context.Background(), root)
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	defer server.Close()

	inspector := web.New(qmp.NewServer(root).Connect, web.Options{})
	defer inspector.Close()
	mux.Handle("/debug/kin/", inspector)
	url := inspector.URL(server.URL + "/debug/kin/") // holds the token

	for _, url := range []string{url, server.URL + "/debug/kin/"} {
		response, err := http.Get(url)
		if err != nil {
			log.Fatal(err)
		}
		response.Body.Close()
		fmt.Println(response.Status)
	}
	// Output:
	// 200 OK
	// 401 Unauthorized
}

type Sensor struct{ kin.Object }

func init() { kin.Define("sensor", func(*kin.Def[Sensor]) {}) }

func ExampleInspector_Snapshot() {
	ctx := context.Background()
	root := kin.NewRoot()
	defer kin.Close(ctx, root)
	if err := kin.Add(ctx, root, "outside", kin.New[Sensor]()); err != nil {
		log.Fatal(err)
	}
	inspector := web.New(qmp.NewServer(root).Connect, web.Options{})
	defer inspector.Close()

	snapshot, err := inspector.Snapshot(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(snapshot.Instances["sensor"])
	// Output: 1
}
