package classes

import (
	"context"
	"errors"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/socket"
)

// A StatsdInput receives metrics from the network, one a line.
type StatsdInput struct {
	kin.Object
	Network string          `kin:"network" default:"udp" enum:"udp,tcp,unix,unixgram" doc:"the kind of socket"`
	Addr    string          `kin:"addr,required" doc:"host:port, the path of a unix socket, or systemd:NAME"`
	Out     kin.Link[Sink]  `kin:"out,required" doc:"where the metrics go"`
	Bound   kin.Var[string] `kin:"bound,readonly" doc:"the address that it listens at"`
	Lines   kin.Counter     `kin:"lines" doc:"how many lines it has received"`
	Bad     kin.Counter     `kin:"bad-lines" doc:"how many of them were no metric"`
}

func init() {
	kin.Define("statsd-input", func(c *kin.Def[StatsdInput]) {
		c.Doc("receives lines such as hits:1|c from the network")
		c.UserCreatable()
		c.OnRealize((*StatsdInput).listen)
	})
}

func (in *StatsdInput) listen(context.Context) error {
	addr, err := socket.Batches(in, in.Network, in.Addr, in.receive)
	if err != nil {
		return err
	}
	return in.Bound.Set(addr.String())
}

func (in *StatsdInput) receive(ctx context.Context, batch socket.Batch) error {
	return in.Out.Use(ctx, func(out Sink) error {
		var failures []error
		now, count := time.Now(), uint64(0)
		for line := range batch.Lines() {
			count++
			if m, err := Parse(string(line), now); err != nil {
				in.Bad.Add(1)
				failures = append(failures, err)
			} else if err := out.Push(ctx, m); err != nil {
				failures = append(failures, err)
				break // the other lines come again, for a successor if out has crashed
			}
		}
		in.Lines.Add(count)
		return errors.Join(failures...)
	})
}
