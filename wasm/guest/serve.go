package guest

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/boundary/wire"
	"github.com/kin/kin/internal/bridge"
	"github.com/kin/kin/visit"
)

// root has the powers over objects that users lack.
var root = kin.Seam(bridge.Key{})

func (f *frame) dispatch() error {
	switch f.Op {
	case wire.OpDescribe:
		tuneCollector(f.in.GetUint())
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
		bind(f.Handle, classes[f.Class], &f.in)
	case wire.OpValidate:
		_, err := f.property().Decode(&f.in)
		return err
	default:
		s := shadowAt(f.Handle)
		if s == nil { // the request has crossed with the object's end
			return kin.ErrFinalized
		}
		return f.dispatchAbout(s)
	}
	return nil
}

func (f *frame) dispatchAbout(s *shadow) error {
	switch f.Op {
	case wire.OpPlace:
		s.place(f.in.GetString(), kin.State(f.in.GetUint()), f.in.GetBool())
	case wire.OpUpdate:
		return s.mirrors[f.Member].update(&f.in)
	case wire.OpNotify:
		return s.mirrors[f.Member].notify()
	case wire.OpDrop:
		s.drop()
	case wire.OpCall:
		return cmp.Or(f.method().serve(s.object, f.newContext(), f), s.pushPlain())
	case wire.OpHook:
		var old *kin.Object
		if err := visit.Value(&f.in, &old); err != nil {
			return err
		}
		if err := root.RunHooks(f.newContext(), classes[f.Class].Class, s.object, bridge.Phase(f.Member), old); err != nil {
			return err
		}
		return s.pushPlain()
	case wire.OpGetState, wire.OpSetState, wire.OpConvertState:
		return f.serveState(s)
	case wire.OpRun:
		return s.callback(f.Member)(f.newContext())
	case wire.OpCompute:
		v, err := root.Load(s.object, f.property().Name)
		if err != nil {
			return err
		}
		return f.property().Type.Visit(&f.out, v)
	case wire.OpAccept:
		p := f.property()
		v := reflect.New(p.Type.Go()).Elem()
		if err := p.Type.Visit(&f.in, v); err != nil {
			return err
		}
		return cmp.Or(root.Store(s.object, p.Name, v), s.pushPlain())
	default:
		return fmt.Errorf("request %d: %w", f.Op, errors.ErrUnsupported)
	}
	return nil
}

func (f *frame) property() *kin.Property { return &classes[f.Class].properties[f.Member] }
