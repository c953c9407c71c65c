// Gateway is the example gateway as a member of a fleet.
//
//	gateway run etcd://127.0.0.1:2379/apps/gateway
package main

import (
	"github.com/kin/kin/cli"
	"github.com/kin/kin/etcd"
	_ "github.com/kin/kin/examples/gateway/classes"
)

func main() { cli.Main(cli.Source("etcd", etcd.Open)) }
