// Package echopb holds the stubs of the plugin for knqyf263/go-plugin.
package echopb

//go:generate protoc --go-plugin_out=. --go-plugin_opt=paths=source_relative echo.proto
