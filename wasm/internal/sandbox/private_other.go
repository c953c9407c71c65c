//go:build !unix

package sandbox

import "io/fs"

// private trusts the access list that a directory inherits, as modes say nothing here.
func private(fs.FileInfo) bool { return true }
