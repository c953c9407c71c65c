//go:build wasip1

package guest

import (
	"errors"
	"fmt"
	"reflect"
	"runtime/debug"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/boundary/wire"
	"github.com/kin/kin/internal/bridge"
)

// root has the powers over objects that users lack.
var root = kin.Seam(bridge.Key{})

// dispatch answers any request but a call. It trusts the host's numbers.
func (f *frame) dispatch() error {
	in := &f.in
	switch f.Op {
	case wire.OpDescribe:
		tuneCollector(in.GetUint())
		return describe(&f.out)
	case wire.OpStart:
		if module.Start != nil {
			return module.Start(f.newContext())
		}
	case wire.OpStop:
		if module.Stop != nil {
			module.Stop()
		}
	case wire.OpBind:
		bind(f.Handle, classes[f.Class], in)
	case wire.OpPlace:
		s, path, state := shadows[f.Handle], in.GetString(), kin.State(in.GetUint())
		s.frozen = s.frozen || state > kin.Created
		root.Place(s.object, path, state)
	case wire.OpUpdate:
		return shadows[f.Handle].mirrors[f.Member].update(in)
	case wire.OpDrop:
		return shadows[f.Handle].drop()
	case wire.OpHook:
		return f.runHooks()
	case wire.OpCompute:
		s, p := shadows[f.Handle], f.property()
		v, err := root.Load(s.object, p.Name)
		if err != nil {
			return err
		}
		return p.Type.Visit(&f.out, v)
	case wire.OpAccept:
		s, p := shadows[f.Handle], f.property()
		v := reflect.New(p.Type.Go()).Elem()
		if err := p.Type.Visit(in, v); err != nil {
			return err
		}
		return root.Store(s.object, p.Name, v)
	case wire.OpValidate:
		_, err := f.property().Decode(in)
		return err
	default:
		return fmt.Errorf("request %d: %w", f.Op, errors.ErrUnsupported)
	}
	return nil
}

// tuneCollector trades memory for time, since the collector has no thread of its
// own here, until the heap nears the module's limit.
func tuneCollector(limit uint64) {
	debug.SetGCPercent(300)
	debug.SetMemoryLimit(int64(limit / 2))
}

func (f *frame) property() *kin.Property {
	return &classes[f.Class].properties[f.Member]
}

func (f *frame) runHooks() error {
	ctx, s, c, phase := f.newContext(), shadows[f.Handle], classes[f.Class], bridge.Phase(f.Member)
	var old *kin.Object
	if predecessor := shadows[f.in.GetUint()]; predecessor != nil {
		old = predecessor.object
	}
	switch last := len(s.cleanUps) - 1; phase {
	case bridge.Init, bridge.HandOver, bridge.Realize:
		s.cleanUps = append(s.cleanUps, root.MarkCleanUps(s.object))
	case bridge.CleanUp:
		if last < 0 {
			return nil
		}
		cleanUp := s.cleanUps[last]
		s.cleanUps = s.cleanUps[:last]
		return cleanUp()
	}
	err := root.RunHooks(ctx, c.Class, s.object, phase, old)
	if err == nil && !s.frozen {
		err = s.pushPlain()
	}
	return err
}
