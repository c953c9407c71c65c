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
	return qmp.Empty{}, s.write(ctx, a, &a.Text)
}

func (s session) unset(ctx context.Context, a editArgs) (qmp.Empty, error) {
	return qmp.Empty{}, s.write(ctx, a, nil)
}

// write sets a property to text, or unsets it if that is nil. With a.Was it
// catches the changes that the page has not heard of yet.
func (s session) write(ctx context.Context, a editArgs, text *string) (err error) {
	if a.Was != nil {
		value, err := s.readUnchanged(ctx, a)
		if err != nil {
			return err
		}
		stored, err := qmp.SetIf.Call(ctx, s.client, qmp.SetIfArgs{Path: a.Path, Property: a.Property, Was: value, Text: text})
		if err == nil && !stored {
			return errChanged
		}
		if !errors.Is(err, qmp.CommandNotFound) { // else, as on QEMU, a change since the read goes unseen
			return err
		}
	}
	if text == nil {
		_, err = qmp.Unset.Call(ctx, s.client, a.PropertyArgs)
	} else {
		_, err = s.Set(ctx, qmp.SetTextArgs{Path: a.Path, Property: a.Property, Text: *text})
	}
	return err
}

// readUnchanged returns the value as the program spells it, if it is still a.Was.
func (s session) readUnchanged(ctx context.Context, a editArgs) (value visit.Node, err error) {
	var was, now any // not nodes, as the page may reorder the keys of a map
	if err := jsonvisit.Unmarshal([]byte(*a.Was), &was); err != nil {
		return value, fmt.Errorf("%w: %w", errBadRequest, err)
	}
	if value, err = qmp.QOMGet.Call(ctx, s.client, a.PropertyArgs); err != nil {
		return value, err
	}
	if err := visit.Value(visit.NewReader(&value), &now); err != nil {
		return value, err
	}
	if !reflect.DeepEqual(was, now) {
		return value, errChanged
	}
	return value, nil
}
