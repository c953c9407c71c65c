// Server is the plugin's process. Its argument is the protocol.
package main

import (
	"os"

	"github.com/hashicorp/go-plugin"
	"github.com/kin/kin/bench/plugins/hashicorp"
)

func main() {
	protocol := plugin.Protocol(os.Args[1])
	config := &plugin.ServeConfig{HandshakeConfig: hashicorp.Handshake, Plugins: hashicorp.Plugins[protocol]}
	if protocol == plugin.ProtocolGRPC {
		config.GRPCServer = plugin.DefaultGRPCServer
	}
	plugin.Serve(config)
}
