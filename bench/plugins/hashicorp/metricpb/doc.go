// Package metricpb holds the message of the plugin for gRPC.
package metricpb

//go:generate protoc --go_out=. --go_opt=paths=source_relative metric.proto
