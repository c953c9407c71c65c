package qmp

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"
)

// The commands that describe a server.
var (
	QueryVersion  = NewCommand[Empty, Version]("query-version")
	QueryCommands = NewCommand[Empty, []CommandInfo]("query-commands")
	QuerySchema   = NewCommand[Empty, []SchemaInfo]("query-qmp-schema")

	capabilities = NewCommand[capabilitiesArgs, Empty]("qmp_capabilities")
)

// A Version identifies a server. From kin, the numbers are kin's own version,
// or zero in a development build, and Package begins with "kin".
type Version struct {
	QEMU    struct{ Major, Minor, Micro int }
	Package string
}

// A CommandInfo names a command that a server has.
type CommandInfo struct{ Name string }

type greeting struct {
	Version      Version
	Capabilities []string
}

type capabilitiesArgs struct {
	Enable []string `kin:",optional"`
}

var version = sync.OnceValue(func() Version {
	v := Version{Package: "kin"}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == "github.com/kin/kin" {
				v.Package += " " + m.Version
				fmt.Sscanf(m.Version, "v%d.%d.%d", &v.QEMU.Major, &v.QEMU.Minor, &v.QEMU.Micro)
			}
		}
	}
	return v
})

func (s *Server) handleProtocol() {
	Gap.Declare(s)
	capabilities.Handle(s, func(ctx context.Context, a capabilitiesArgs) (Empty, error) {
		if len(a.Enable) > 0 {
			return Empty{}, fmt.Errorf("capability %.100q is not offered", a.Enable[0])
		}
		sessionOf(ctx).negotiated = true
		return Empty{}, nil
	})
	QueryVersion.handleQuick(s, func(context.Context, Empty) (Version, error) { return version(), nil })
	QueryCommands.handleQuick(s, func(context.Context, Empty) (list []CommandInfo, _ error) {
		for _, name := range s.commandNames() {
			list = append(list, CommandInfo{name})
		}
		return list, nil
	})
	QuerySchema.handleQuick(s, func(context.Context, Empty) ([]SchemaInfo, error) { return s.schema(), nil })
}
