package guest

import (
	"bytes"
	"cmp"

	"github.com/kin/kin/internal/boundary/wire"
)

// serveState reads and writes an object's state for the host, which has made it quiet.
func (f *frame) serveState(s *shadow) error {
	ctx := f.newContext()
	switch f.Op {
	case wire.OpGetState:
		var data bytes.Buffer
		if err := root.EncodeState(ctx, s.object, f.in.GetString(), &data, f.in.GetBool()); err != nil {
			return err
		}
		f.out.PutBytes(data.Bytes())
		return nil
	case wire.OpSetState:
		return cmp.Or(root.DecodeState(ctx, s.object, f.in.GetString(), f.in.GetBool(), f.in.GetBytes()), s.pushPlain())
	}
	return cmp.Or(root.ConvertState(ctx, classes[f.Class].Class, s.object, int(f.Member), f.in.GetBytes()), s.pushPlain())
}
