// Gateway is an HTTP gateway whose configuration can change while it serves,
// without a failed request or a closed connection.
//
// Without arguments it runs a copy of gateway.yaml on loopback and suggests
// what to try. With arguments it is a kin host:
//
//	gateway run gateway.yaml --watch --qmp unix:gateway.sock
//	gateway plan next.yaml --connect unix:gateway.sock
package main

import (
	"context"
	_ "embed"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/kin/kin"
	"github.com/kin/kin/cli"
	"github.com/kin/kin/examples/gateway/classes"
	"github.com/kin/kin/qmp"
)

//go:embed gateway.yaml
var document string

func main() {
	cli.Main(cli.Name("gateway", "An HTTP gateway that is reconfigured as it serves"), cli.Default(demo))
}

func demo(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "gateway")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	file, socket := filepath.Join(dir, "gateway.yaml"), "unix:"+filepath.Join(dir, "qmp")
	if err := os.WriteFile(file, []byte(withFreePorts(document, "127.0.0.1:8080", "127.0.0.1:9001")), 0o600); err != nil {
		return err
	}
	welcome := func(ctx context.Context, root *kin.Object, _ *qmp.Server) error {
		if err := cli.Run(ctx, []string{"tree", "--connect", socket}); err != nil {
			return err
		}
		fmt.Println()
		addresses := map[string]string{}
		for o := range kin.Walk(root) {
			if l, ok := kin.As[*classes.Listener](o); ok {
				addresses[kin.Name(l)] = l.Bound.Get()
				fmt.Printf("%s listens at http://%s/\n", kin.Path(l), l.Bound.Get())
			}
		}
		fmt.Printf(`
Try these in another terminal:

  curl http://%[1]s/
  %[2]s set 'routes[hello]/handler' body changed --connect %[3]s
  %[2]s dump --connect %[3]s

Edits to %[4]s apply as you save them. Ctrl-C stops.
`, addresses["public"], command(), socket, file)
		return nil
	}
	return cli.Run(ctx, []string{"run", file, "--watch", "--qmp", socket, "--web", "0", "--web-write"}, cli.Ready(welcome))
}

// withFreePorts replaces those of the addresses that another program has.
func withFreePorts(text string, addresses ...string) string {
	for _, address := range addresses {
		l, err := net.Listen("tcp", address)
		if err != nil {
			l, err = net.Listen("tcp", "127.0.0.1:0")
		}
		if err == nil {
			defer l.Close()
			text = strings.ReplaceAll(text, address, l.Addr().String())
		}
	}
	return text
}

// command returns what to type to run this program again.
func command() string {
	const source = "./examples/gateway"
	if _, err := os.Stat(source); err == nil && strings.Contains(os.Args[0], "go-build") {
		return "go run " + source
	}
	return os.Args[0]
}
