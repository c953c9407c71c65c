// Twin is a QMP server with a few of QEMU's classes, so that recordings of
// QEMU can be replayed against kin. Its objects allocate no memory and start
// no threads.
package main

import "github.com/kin/kin/cli"

func main() { cli.Main() }
