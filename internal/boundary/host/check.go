package host

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/boundary/wire"
)

// maxMembers bounds the classes of a manifest, and the properties and the
// methods of each.
const maxMembers = 4096

// checkManifest holds what the guest believes of the host's classes against
// the truth. It loads the modules of missing parents on demand.
func (m *Module) checkManifest(ctx context.Context) (err error) {
	classes := m.manifest.Classes
	for i, c := range classes {
		if _, twice := m.known[c.Name]; twice {
			return fmt.Errorf("bad manifest: class %.128q is listed twice", c.Name)
		}
		if max(len(classes), len(c.Properties), len(c.Methods)) > maxMembers {
			return fmt.Errorf("bad manifest: more than %d classes, or properties or methods in one", maxMembers)
		}
		m.known[c.Name] = i
	}
	if _, ok := m.known["object"]; !ok {
		return errors.New(`bad manifest: class "object" is not listed`)
	}
	for _, c := range classes {
		for _, name := range append(slices.Clip(c.Adopts), c.Parent) {
			if c.Exported && name != "" && !m.exports(name) {
				if _, err := kin.Find(ctx, name); err != nil {
					return fmt.Errorf("class %.128q needs another: %w", c.Name, err)
				}
			}
		}
	}
	for _, c := range classes {
		if ours, _ := kin.Lookup(c.Name); ours != nil && !c.Exported {
			err = errors.Join(err, m.compare(ours, c))
		}
	}
	return err
}

func (m *Module) exports(class string) bool {
	i, ok := m.known[class]
	return ok && m.manifest.Classes[i].Exported
}

// compare lets either side have members that the other lacks.
func (m *Module) compare(ours *kin.Class, theirs wire.Class) (err error) {
	for _, method := range theirs.Methods {
		if info, _ := ours.Method(method.Name); info.Selector != nil && method.In != nil && method.Out != nil {
			if _, e := matchSignature(info.Selector, wire.Signature(*method.In, *method.Out)); e != nil {
				err = errors.Join(err, fmt.Errorf("class %q: %w", theirs.Name, e))
			}
		}
	}
	for _, p := range theirs.Properties {
		if q, missing := ours.Property(p.Name); missing == nil && p.Declared && m.spell(q) != spellProperty(p) {
			err = errors.Join(err, fmt.Errorf("class %q: %w: property %q is a %s in the host, but a %s in the module",
				theirs.Name, kin.ErrType, p.Name, m.spell(q), spellProperty(p)))
		}
	}
	return err
}

// A signature holds the host's codecs for a method.
type signature struct {
	in, out  *wire.Plan
	spelling string
}

// matchSignature returns the codecs of s, if the guest spells them the same.
func matchSignature(s kin.Selector, theirs string) (*signature, error) {
	in, inShape, inErr := wire.Crossing(s.In())
	out, outShape, outErr := wire.Crossing(s.Out())
	ours, problem := wire.Signature(inShape, outShape), errors.Join(inErr, outErr)
	if problem != nil {
		ours = fmt.Sprintf("(%v) %v, which cannot cross (%v),", s.In(), s.Out(), problem)
	}
	if ours != theirs {
		return nil, fmt.Errorf("%w: method %q is %s in the host, but %s in the module", kin.ErrType, s.Name(), ours, theirs)
	}
	return &signature{wire.PlanOf(in), wire.PlanOf(out), ours}, nil
}

// spell and spellProperty give the same text for properties that can mirror each other.
func (m *Module) spell(p kin.Property) string {
	if p.Type == nil {
		return spellProperty(wire.Property{Kind: p.Kind.String(), List: p.List})
	}
	spelling, ok := m.spellings.Load(p.Type)
	if !ok {
		spelling = p.Type.Go().String()
		if shape, err := wire.ShapeOf(p.Type); err == nil {
			spelling = shape.String()
		}
		m.spellings.Store(p.Type, spelling)
	}
	return p.Kind.String() + " " + spelling.(string)
}

func spellProperty(p wire.Property) string {
	switch {
	case p.Shape != nil:
		return p.Kind + " " + p.Shape.String()
	case p.List:
		return p.Kind + " list"
	}
	return p.Kind
}
