// Kin inspects and steers a running kin host or QEMU over QMP.
// Run "kin help" for its commands.
package main

import "github.com/kin/kin/cli"

func main() { cli.Main() }
