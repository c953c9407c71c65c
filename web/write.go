package web

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/kin/kin/qmp"
	"github.com/kin/kin/visit"
	"github.com/kin/kin/visit/jsonvisit"
)

// editArgs asks to set a property to Text, or to unset it.
type editArgs struct {
	qmp.PropertyArgs
	Text string
	Was  *string // the value, in JSON, that the edit began from; nil overwrites any
}

var errChanged = errors.New("the value has changed since the edit began")

// withheld reports whether the inspector refuses to set a property. QEMU lets
// any client unrealize a device, and aborts when many are realized again.
func (s session) withheld(property string) bool { return !s.isKin && property == "realized" }

// object marks as live what the page may offer to edit. QEMU does not say which
// properties can be set, so only trying tells.
func (s session) object(ctx context.Context, a qmp.PathArgs) (qmp.Object, error) {
	o, err := s.Object(ctx, a)
	if !s.isKin {
		for i, p := range o.Properties {
			o.Properties[i].Live = !s.withheld(p.Name)
		}
	}
	return o, err
}

func (s session) set(ctx context.Context, a editArgs) (qmp.Empty, error) {
	if s.withheld(a.Property) {
		return qmp.Empty{}, fmt.Errorf("the inspector does not set %q, as that can abort %s", a.Property, s.name)
	}
	if err := s.checkUnchanged(ctx, a); err != nil {
		return qmp.Empty{}, err
	}
	return s.Set(ctx, qmp.SetTextArgs{Path: a.Path, Property: a.Property, Text: a.Text})
}

func (s session) unset(ctx context.Context, a editArgs) (qmp.Empty, error) {
	if err := s.checkUnchanged(ctx, a); err != nil {
		return qmp.Empty{}, err
	}
	return qmp.Unset.Call(ctx, s.client, a.PropertyArgs)
}

// checkUnchanged catches the changes that the page has not heard of yet. QMP has
// no conditional set, so one between this read and the write goes unseen.
func (s session) checkUnchanged(ctx context.Context, a editArgs) error {
	if a.Was == nil {
		return nil
	}
	var was, now any // not nodes, as the page may reorder the keys of a map
	if err := jsonvisit.Unmarshal([]byte(*a.Was), &was); err != nil {
		return fmt.Errorf("%w: %w", errBadRequest, err)
	}
	value, err := qmp.QOMGet.Call(ctx, s.client, a.PropertyArgs)
	if err != nil {
		return err
	}
	if err := visit.Value(visit.NewReader(&value), &now); err != nil {
		return err
	}
	if !reflect.DeepEqual(was, now) {
		return errChanged
	}
	return nil
}
