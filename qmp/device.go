package qmp

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kin/kin"
	"github.com/kin/kin/device"
	"github.com/kin/kin/visit"
)

// This file has device_add and device_del. Package device does the plugging.

func isDevice(c *kin.Class) bool {
	device, err := kin.Lookup("device")
	return err == nil && c.Is(device)
}

func (t tree) addDevice(ctx context.Context, a DeviceAddArgs) (string, error) {
	class, release, err := t.creatable(ctx, a.Driver)
	if err != nil {
		return "", err
	}
	defer release()
	if !isDevice(class) {
		return "", fmt.Errorf("class %q is not a device", a.Driver)
	}
	container, name := anonDevicesPath, "device[*]"
	if a.ID != nil {
		if err := checkID(*a.ID); err != nil {
			return "", err
		}
		container, name = devicesPath, *a.ID
	}
	if a.Bus != nil {
		a.Members = append(a.Members, visit.Member{Name: "parent_bus", Value: stringNode(*a.Bus)})
	}
	parent, props, err := t.acquireProvider(class, a.Members)
	if parent != nil {
		defer parent.Release()
	} else if err == nil {
		parent, err = t.container(ctx, container)
	}
	if err != nil {
		return "", err
	}
	return create(ctx, class, parent, name, props, device.Commit)
}

// acquireProvider returns the object that props name for the class's parent link,
// which the new object must be a child of, and the other props. If they name none, it is nil.
func (t tree) acquireProvider(class *kin.Class, props []visit.Member) (*kin.Object, []visit.Member, error) {
	i := slices.IndexFunc(props, func(m visit.Member) bool {
		p, err := class.Property(m.Name)
		return err == nil && p.Parent
	})
	if i < 0 {
		return nil, props, nil
	}
	var path string
	if err := visit.Value(visit.NewReader(&props[i].Value), &path); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", props[i].Name, err)
	}
	provider, err := t.acquire(path, GenericError)
	return provider, slices.Concat(props[:i], props[i+1:]), err
}

func (t tree) deleteDevice(ctx context.Context, a IDArgs) (Empty, error) {
	path := a.ID
	if !strings.HasPrefix(path, "/") {
		path = devicesPath + "/" + path
	}
	o, err := t.acquire(path, DeviceNotFound)
	if err != nil {
		return Empty{}, err
	}
	defer o.Release()
	if !isDevice(o.Class()) {
		return Empty{}, fmt.Errorf("%s is not a device", kin.Path(o))
	}
	if err := checkDeletable(o); err != nil {
		return Empty{}, err
	}
	return Empty{}, device.RequestUnplug(ctx, o)
}

// announceDeletions emits DeviceDeleted, whoever removes a device.
func (t tree) announceDeletions(s *Server) (cancel func()) {
	return kin.Watch(t.root, kin.StateChanged, func(e kin.Event) {
		if e.State == kin.Unrealized && isDevice(e.Object.Class()) {
			data := DeviceDeletedData{Path: e.Path}
			if name := kin.Name(e.Object); e.Path == devicesPath+"/"+name {
				data.Device = name
			}
			DeviceDeleted.Emit(s, data)
		}
	})
}
