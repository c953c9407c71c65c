// This module has a class that inherits secrets, and one that declares its own.
package main

import (
	"net/netip"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/e2e/secrets/testdata/vault"
	"github.com/kin/kin/wasm/guest"
)

type heir struct{ vault.Secrets }

type own struct {
	kin.Object
	Note   kin.Var[string]            `kin:"note"`
	Plain  string                     `kin:"plain,secret" default:"hunter2-default"`
	Live   kin.Var[string]            `kin:"live,secret"`
	Pin    kin.Var[int32]             `kin:"pin,secret" range:"0..800000000"`
	Mode   kin.Var[string]            `kin:"mode,secret" enum:"a,b" default:"a"`
	Wait   kin.Var[time.Duration]     `kin:"wait,secret"`
	Peer   kin.Var[netip.Addr]        `kin:"peer,secret"`
	Key    kin.Var[[]byte]            `kin:"key,secret"`
	Tokens kin.Var[map[string]string] `kin:"tokens,secret"`
	Login  kin.Var[vault.Login]       `kin:"login"`
	Logins kin.Var[[]vault.Login]     `kin:"logins"`
}

func init() {
	kin.Define("heir", func(c *kin.Def[heir]) { c.UserCreatable() })
	kin.Define("own", func(c *kin.Def[own]) {
		c.UserCreatable()
		kin.Validate(c, "live", vault.Screen)
	})
	guest.Export(guest.Module{ID: "safe", Version: "1.0.0"})
}

func main() {}
