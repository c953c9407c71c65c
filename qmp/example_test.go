package qmp_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/kin/kin"
	"github.com/kin/kin/qmp"
	"github.com/kin/kin/visit"
)

type Cache struct {
	kin.Object
	Limit kin.Var[visit.Size] `kin:"limit" default:"64M"`
}

func init() { kin.Define("cache", (*kin.Def[Cache]).UserCreatable) }

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	root := kin.NewRoot()
	defer kin.Close(context.Background(), root)
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	dir, err := os.MkdirTemp("", "qmp")
	check(err)
	defer os.RemoveAll(dir)
	address := "unix:" + filepath.Join(dir, "app.sock")
	_, err = qmp.AddObject(ctx, root, "cache,id=pages,limit=1M")
	check(err)

	listener, err := qmp.Listen(address, nil)
	check(err)
	go qmp.NewServer(root).Serve(ctx, listener)

	client, err := qmp.Dial(ctx, address, nil)
	check(err)
	defer client.Close()
	limit, err := qmp.QOMGet.Call(ctx, client, qmp.PropertyArgs{Path: "/objects/pages", Property: "limit"})
	check(err)
	fmt.Println(limit.Text)

	watch, err := client.Watch(ctx, qmp.WatchArgs{Path: "pages", Property: "limit"})
	check(err)
	defer watch.Close()
	qmp.SetText.Start(client, qmp.SetTextArgs{Path: "pages", Property: "limit", Text: "2K"})
	change, err := watch.Next(ctx)
	check(err)
	fmt.Println(change.Path, change.Name, change.Value.Text)

	_, err = qmp.QOMList.Call(ctx, client, qmp.PathArgs{Path: "/nope"})
	fmt.Println(errors.Is(err, qmp.DeviceNotFound))
	// Output:
	// 1048576
	// /objects/pages limit 2048
	// true
}

func ExampleCommand_Handle() {
	ctx, server := context.Background(), qmp.NewServer(nil)

	type Flush struct {
		Pages int `kin:"pages,required" range:"1.."`
	}
	flush := qmp.NewCommand[Flush, int]("cache-flush")
	flushed := qmp.NewEvent[Flush]("CACHE_FLUSHED")

	flushed.Declare(server)
	flush.Handle(server, func(ctx context.Context, in Flush) (int, error) {
		return in.Pages * 4096, flushed.Emit(server, in)
	})

	client, err := server.Connect(ctx)
	check(err)
	defer client.Close()
	events := client.Subscribe(flushed.Name())
	fmt.Println(flush.Call(ctx, client, Flush{Pages: 2}))
	notice, err := events.Next(ctx)
	check(err)
	fmt.Println(flushed.Decode(notice))
	// Output:
	// 8192 <nil>
	// {2} true
}
