// Package hashicorp is an echo plugin for hashicorp/go-plugin, over both of its protocols.
package hashicorp

import (
	"context"
	"net/rpc"

	"github.com/hashicorp/go-plugin"
	"github.com/kin/kin/bench/plugins/hashicorp/metricpb"
	"github.com/kin/kin/bench/plugins/payload"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/timestamppb"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// Handshake is shared by the host and the plugin.
var Handshake = plugin.HandshakeConfig{ProtocolVersion: 1, MagicCookieKey: "ECHO_PLUGIN", MagicCookieValue: "echo"}

// Plugins holds the plugin for each protocol. Both dispense a payload.Plugin.
var Plugins = map[plugin.Protocol]plugin.PluginSet{
	plugin.ProtocolNetRPC: {"echo": overRPC{}},
	plugin.ProtocolGRPC:   {"echo": overGRPC{}},
}

type overRPC struct{}

// Service is exported for net/rpc. Each method returns its input.
type Service struct{}

func (Service) Text(in string, out *string) error                    { *out = in; return nil }
func (Service) Data(in []byte, out *[]byte) error                    { *out = in; return nil }
func (Service) Measure(in payload.Metric, out *payload.Metric) error { *out = in; return nil }

func (overRPC) Server(*plugin.MuxBroker) (any, error) { return Service{}, nil }

func (overRPC) Client(_ *plugin.MuxBroker, c *rpc.Client) (any, error) {
	return payload.Plugin{
		Text: remote[string](c, "Plugin.Text"), Data: remote[[]byte](c, "Plugin.Data"), Measure: remote[payload.Metric](c, "Plugin.Measure"),
	}, nil
}

func remote[T any](c *rpc.Client, method string) func(context.Context, T) (T, error) {
	return func(_ context.Context, in T) (out T, err error) {
		err = c.Call(method, in, &out)
		return out, err
	}
}

type overGRPC struct{ plugin.NetRPCUnsupportedPlugin }

func repeat[T any](_ any, _ context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
	in := new(T)
	return in, decode(in)
}

func (overGRPC) GRPCServer(_ *plugin.GRPCBroker, s *grpc.Server) error {
	s.RegisterService(&grpc.ServiceDesc{ServiceName: "Echo", Methods: []grpc.MethodDesc{
		{MethodName: "Text", Handler: repeat[wrapperspb.StringValue]},
		{MethodName: "Data", Handler: repeat[wrapperspb.BytesValue]},
		{MethodName: "Measure", Handler: repeat[metricpb.Metric]},
	}}, nil)
	return nil
}

func (overGRPC) GRPCClient(_ context.Context, _ *plugin.GRPCBroker, c *grpc.ClientConn) (any, error) {
	return payload.Plugin{
		Text: func(ctx context.Context, in string) (string, error) {
			out := new(wrapperspb.StringValue)
			err := c.Invoke(ctx, "/Echo/Text", wrapperspb.String(in), out)
			return out.Value, err
		},
		Data: func(ctx context.Context, in []byte) ([]byte, error) {
			out := new(wrapperspb.BytesValue)
			err := c.Invoke(ctx, "/Echo/Data", wrapperspb.Bytes(in), out)
			return out.Value, err
		},
		Measure: func(ctx context.Context, m payload.Metric) (payload.Metric, error) {
			out := new(metricpb.Metric)
			err := c.Invoke(ctx, "/Echo/Measure", &metricpb.Metric{Name: m.Name, Time: timestamppb.New(m.Time), Tags: m.Tags, Fields: m.Fields}, out)
			return payload.Metric{Name: out.Name, Time: out.Time.AsTime(), Tags: out.Tags, Fields: out.Fields}, err
		},
	}, nil
}
