package qmp

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/bridge"
	"github.com/kin/kin/visit"
	"github.com/kin/kin/visit/jsonvisit"
)

// A tree answers the commands about the objects under one root. It goes
// through kin's public API alone, and owns each object while it uses it.
type tree struct{ root *kin.Object }

func (s *Server) handleTree(t tree) {
	QOMList.handleQuick(s, t.list)
	QOMListGet.handleQuick(s, t.listGet)
	QOMGet.handleQuick(s, t.get)
	QOMSet.Handle(s, t.set)
	QOMListTypes.handleQuick(s, listTypes)
	QOMListProperties.handleQuick(s, listProperties)
	ObjectAdd.Handle(s, discardPath(t.addObject))
	ObjectDel.Handle(s, t.deleteObject)
	DeviceAdd.Handle(s, discardPath(t.addDevice))
	DeviceDel.Handle(s, t.deleteDevice)
	DeviceListProperties.handleQuick(s, listDeviceProperties)
	DeviceDeleted.Declare(s)

	DescribeObject.handleQuick(s, t.describe)
	DescribeClass.handleQuick(s, describeClass)
	ListClasses.handleQuick(s, listClasses)
	ListChildren.handleQuick(s, t.children)
	Search.Handle(s, t.search)
	ListDraining.handleQuick(s, t.draining)
	ListUnhealthy.Handle(s, t.health)
	SetText.Handle(s, t.setText)
	Unset.Handle(s, t.unset)
	SetIf.Handle(s, t.setIf)
	AddText.Handle(s, t.addText)
	CallMethod.Handle(s, t.call)
	startWatch.Handle(s, t.watch)
	endWatch.Handle(s, unwatch)
	changed.Declare(s)
	s.handleMachine(t)
	s.handleMonitoring(t)
	s.handleState(t)
}

// acquire returns the object at a path, for the caller to release. Commands
// differ in the class that they give to an ambiguous path.
func (t tree) acquire(path string, ambiguous ErrorClass) (*kin.Object, error) {
	o, err := kin.Resolve(t.root, path)
	switch {
	case errors.Is(err, kin.ErrAmbiguous):
		return nil, &Error{ambiguous, err.Error()}
	case err != nil:
		return nil, &Error{DeviceNotFound, err.Error()}
	case !kin.TryRetain(o):
		return nil, errorf(DeviceNotFound, "the object at %q has just gone", path)
	}
	return o, nil
}

// writeRefs makes references to objects appear as their paths.
func writeRefs(w *visit.Writer) visit.Visitor {
	return visit.WithRefs(w, func(v visit.Visitor, p reflect.Value) error {
		path := ""
		if !p.IsNil() {
			path = kin.Path(kin.ObjectOf(p.Interface()))
		}
		return v.String(&path)
	})
}

func nodeOf(x any) (visit.Node, error) {
	var w visit.Writer
	err := visit.Value(writeRefs(&w), &x)
	return w.Node(), err
}

func readProperty(o *kin.Object, name string) (visit.Node, error) {
	var w visit.Writer
	err := kin.Visit(o, name, writeRefs(&w))
	return w.Node(), err
}

// peekProperty is readProperty for a reply that holds many values, which one
// getter that panics or hangs, or one string that JSON cannot hold, must not spoil.
func peekProperty(o *kin.Object, name string) (*visit.Node, error) {
	var value *visit.Node
	err := kin.Seam(bridge.Key{}).Glance(o, name, func() (err error) {
		value, err = sendable(readProperty(o, name))
		return err
	})
	if _, panicked := err.(*kin.PanicError); panicked {
		err = errors.New("its getter panicked")
	}
	if err != nil {
		return nil, err
	}
	return value, nil
}

func sendable(n visit.Node, err error) (*visit.Node, error) {
	if err == nil {
		var scratch [64]byte
		_, err = jsonvisit.Append(scratch[:0], &n)
	}
	if err != nil {
		return nil, err
	}
	return &n, nil
}

func setProperty(o *kin.Object, name string, value any) error {
	return asClient(o, name, func() error { return kin.Set(o, name, value) })
}

// asClient calls set if a client may set the property, and gives QEMU's class
// to a link whose target does not exist.
func asClient(o *kin.Object, name string, set func() error) error {
	if p, err := kin.PropertyOf(o, name); err == nil && p.Kind == kin.ChildProperty {
		// Setting it would remove objects that no client may have created.
		return &kin.Error{Path: kin.Path(o), Property: name, Err: kin.ErrReadOnly}
	}
	err := set()
	if errors.Is(err, kin.ErrNoObject) {
		return &Error{DeviceNotFound, err.Error()}
	}
	return err
}

// parseText reads what a person typed for a value of type t, which is nil for
// a list of links.
func parseText(text string, t *visit.Type) (visit.Node, error) {
	for t != nil && t.Kind() == visit.KindOptional {
		if t = t.Elem(); text == "null" && t.Kind() != visit.KindString {
			return visit.Node{}, nil
		}
	}
	trimmed := strings.TrimSpace(text)
	if strings.HasPrefix(trimmed, "[") || strings.HasPrefix(trimmed, "{") {
		if t == nil || t.Kind() == visit.KindList || t.Kind() == visit.KindMap || t.Kind() == visit.KindStruct || t.Kind() == visit.KindAny {
			n, err := jsonvisit.ParseFile([]byte(text))
			if err != nil && !errors.Is(err, visit.ErrDepth) && !errors.Is(err, visit.ErrTooMany) {
				e := visit.Errors(err)[0] // whose own words may quote part of a secret
				err = fmt.Errorf("invalid JSON at line %d, column %d", e.Line, e.Column)
			}
			return n, err
		}
	}
	return visit.Node{Kind: visit.NodeText, Dialect: visit.Person, Text: text}, nil
}
