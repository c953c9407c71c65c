// Kin is the stock command line with the etcd source, and so with "kin fleet".
package main

import (
	"github.com/kin/kin/cli"
	"github.com/kin/kin/etcd"
)

func main() { cli.Main(cli.Source("etcd", etcd.Open)) }
