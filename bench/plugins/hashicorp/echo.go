// Package hashicorp is an echo plugin for hashicorp/go-plugin, over both of its protocols.
package hashicorp

import (
	"context"
	"net/rpc"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// Handshake is shared by the host and the plugin.
var Handshake = plugin.HandshakeConfig{ProtocolVersion: 1, MagicCookieKey: "ECHO_PLUGIN", MagicCookieValue: "echo"}

// Plugins holds the plugin for each protocol.
var Plugins = map[plugin.Protocol]plugin.PluginSet{
	plugin.ProtocolNetRPC: {"echo": overRPC{}},
	plugin.ProtocolGRPC:   {"echo": overGRPC{}},
}

// Echo is what both plugins dispense.
type Echo = func(context.Context, string) (string, error)

type overRPC struct{}

// Service is exported for net/rpc.
type Service struct{}

// Echo returns its input.
func (Service) Echo(in string, out *string) error { *out = in; return nil }

func (overRPC) Server(*plugin.MuxBroker) (any, error) { return Service{}, nil }

func (overRPC) Client(_ *plugin.MuxBroker, c *rpc.Client) (any, error) {
	return func(_ context.Context, in string) (out string, err error) {
		err = c.Call("Plugin.Echo", in, &out)
		return out, err
	}, nil
}

type overGRPC struct{ plugin.NetRPCUnsupportedPlugin }

func (overGRPC) GRPCServer(_ *plugin.GRPCBroker, s *grpc.Server) error {
	echo := func(_ any, _ context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		in := new(wrapperspb.StringValue)
		return in, decode(in)
	}
	s.RegisterService(&grpc.ServiceDesc{ServiceName: "Echo", Methods: []grpc.MethodDesc{{MethodName: "Echo", Handler: echo}}}, nil)
	return nil
}

func (overGRPC) GRPCClient(_ context.Context, _ *plugin.GRPCBroker, c *grpc.ClientConn) (any, error) {
	return func(ctx context.Context, in string) (string, error) {
		out := new(wrapperspb.StringValue)
		err := c.Invoke(ctx, "/Echo/Echo", wrapperspb.String(in), out)
		return out.Value, err
	}, nil
}
