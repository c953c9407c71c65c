// Package qmp serves and speaks QEMU's machine protocol.
//
// A [Server] exposes one tree of objects to any QMP client, and a [Client]
// drives a kin program or an unmodified QEMU. Both go by the same
// declarations: a [Command] or [Event] is a name with Go types, from which the
// conversions and the result of query-qmp-schema follow.
//
//	l, err := qmp.Listen("unix:app.sock", nil)
//	go qmp.NewServer(root).Serve(ctx, l)
//
//	c, err := qmp.Dial(ctx, "unix:app.sock", nil)
//	props, err := qmp.QOMList.Call(ctx, c, qmp.PathArgs{Path: "/"})
//
// A host adds commands with [NewCommand] and [Command.Handle].
//
// The protocol has no authentication, so it is served only on a private unix
// socket or with mutual TLS. Clients create only user-creatable classes and
// devices, call only remote methods, and never see a secret.
package qmp
