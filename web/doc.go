// Package web is a live inspector, in a browser, for a kin program or an
// unmodified QEMU.
//
// An [Inspector] is an [net/http.Handler] that mounts under any prefix. All it
// knows it learns through a QMP client, so it shows what QMP shows and no more:
//
//	inspector := web.New(qmp.NewServer(root).Connect, web.Options{})
//	mux.Handle("/debug/kin/", inspector)
//	fmt.Println(inspector.URL("http://localhost:8080/debug/kin/"))
//
// By default it answers only requests from this machine that carry its random
// token, and changes nothing. [Options] let it edit, restart and roll back.
//
// It also serves the program's metrics at "metrics", in Prometheus's text format,
// and instance counts and apply outcomes at "snapshot.json". [Inspector.Snapshot]
// gives those to Go code.
package web
