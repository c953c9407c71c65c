// Package socket gives objects sockets that outlive them. An object that replaces
// another takes over its socket with all that is queued there, so a change refuses
// no client and loses no datagram.
//
//	to serve            call in a realize hook   on replacement, open connections
//	lines of text       [Lines], [Batches]       pass to the successor
//	HTTP                sockethttp.Listen        pass to the successor
//	another protocol    [Protocol.Listen]        pass to the successor
//	with any server     [Listen]                 are closed after a [Grace]
//	datagrams           [ListenPacket]
//
// Each binds at once, so a bad address fails the change, and reads nothing until
// the change commits. When the last holder of a socket is unrealized, it is given
// what is still queued, and the socket closes.
//
// # Addresses
//
// Networks and addresses are those of package net. An object gets the socket of
// any object of its tree that is leaving, however the two spell the address. With
// port 0 it gets the port of the object that it replaces. On Linux the new address
// may also overlap the old, as ":80" does "127.0.0.1:80". Two objects that both
// stay cannot have one address.
//
// The file of a unix socket is removed when the socket closes. One that a dead
// process left behind is replaced.
//
// A socket that systemd passed to the process is used for the address that it is
// bound to, and for "systemd:NAME", where NAME is its FileDescriptorName.
package socket

// How it works. A tree has a table of sockets. Each call of a Listen function makes
// a claim on one: pending until its change commits, then active until the object
// is unrealized. A socket's pump accepts or reads, and offers each arrival to the
// receiver of the active claim. A receiver stands behind the net.Listener or
// net.PacketConn that the caller sees, and knows the connections that it gave out.
// Successive claims with one Protocol have one receiver, which is how connections
// pass on.
