package socket_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"

	"github.com/kin/kin"
	"github.com/kin/kin/socket"
)

type Site struct {
	kin.Object
	Addr  string `kin:"addr" default:"127.0.0.1:0"`
	bound net.Addr
}

func (s *Site) start(context.Context) error {
	l, err := socket.Listen(s, "tcp", s.Addr)
	if err != nil {
		return err
	}
	kin.Go(s, func(context.Context) error { return http.Serve(l, s) })
	s.bound = l.Addr()
	return nil
}

func (s *Site) ServeHTTP(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, "hello") }

var _ = kin.Define("site", func(c *kin.Def[Site]) { c.OnRealize((*Site).start) })

func ExampleListen() {
	ctx, root, site := context.Background(), kin.NewRoot(), kin.New[Site]()
	defer kin.Close(ctx, root)
	if err := kin.Add(ctx, root, "site", site); err != nil {
		log.Fatal(err)
	}
	response, err := http.Get("http://" + site.bound.String())
	if err != nil {
		log.Fatal(err)
	}
	io.Copy(os.Stdout, response.Body)
	response.Body.Close()
	http.DefaultClient.CloseIdleConnections()
	// Output: hello
}

type Greeter struct {
	kin.Object
	Word  string `kin:"word"`
	bound net.Addr
}

var greeting = socket.Protocol[*Greeter]{Serve: func(_ context.Context, port *socket.Port[*Greeter]) error {
	for {
		conn, err := port.Accept()
		if err != nil {
			return err
		}
		go func() {
			defer conn.Close()
			for names := bufio.NewScanner(conn); names.Scan(); {
				port.Use(func(g *Greeter) error {
					_, err := fmt.Fprintln(conn, g.Word, names.Text())
					return err
				})
			}
		}()
	}
}}

func (g *Greeter) start(context.Context) error {
	addr, err := greeting.Listen(g, "tcp", "127.0.0.1:0", g)
	g.bound = addr
	return err
}

var _ = kin.Define("greeter", func(c *kin.Def[Greeter]) { c.OnRealize((*Greeter).start) })

// One connection talks to an object, and then to its successor.
func ExampleProtocol() {
	ctx, root := context.Background(), kin.NewRoot()
	defer kin.Close(ctx, root)
	english, french := kin.New[Greeter](), kin.New[Greeter]()
	english.Word, french.Word = "hello", "bonjour"
	if err := kin.Add(ctx, root, "greeter", english); err != nil {
		log.Fatal(err)
	}
	conn, err := net.Dial("tcp", english.bound.String())
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
	replies := bufio.NewScanner(conn)
	greet := func() {
		fmt.Fprintln(conn, "world")
		replies.Scan()
		fmt.Println(replies.Text())
	}

	greet()
	var c kin.Change
	if err := errors.Join(c.Replace(english, french), c.Commit(ctx)); err != nil {
		log.Fatal(err)
	}
	greet()
	// Output:
	// hello world
	// bonjour world
}
