// This program is package parts as a module.
package main

import (
	"context"
	"log/slog"

	"github.com/kin/kin/wasm/guest"

	_ "github.com/kin/kin/internal/boundary/contract/parts"
)

func init() {
	guest.Export(guest.Module{
		ID: "parts", Version: "1.2.3", AutoUnload: true,
		Packages: []string{"github.com/kin/kin/internal/boundary/contract/parts"},
		Start:    func(context.Context) error { slog.Info("parts started"); return nil },
		Stop:     func() { slog.Info("parts stopped") },
	})
}

func main() { guest.Main() }
