package qmp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/bridge"
	"github.com/kin/kin/internal/spell"
	"github.com/kin/kin/visit"
	"github.com/kin/kin/visit/jsonvisit"
)

// Where QEMU puts what its clients create.
const (
	objectsPath     = "/objects"
	devicesPath     = "/machine/peripheral"
	anonDevicesPath = "/machine/peripheral-anon"
)

// AddObject creates and realizes an object under /objects, as QEMU's -object
// does, and returns its path. The spec is in the syntax of
// [visit.ParseKeyValue], such as "logfile,id=log,path=a.log", or is the
// arguments of [ObjectAdd] in JSON.
func AddObject(ctx context.Context, root *kin.Object, spec string) (path string, err error) {
	return addSpec(ctx, spec, "qom-type", ObjectAdd, tree{root}.addObject)
}

// AddDevice is [AddObject] for a device, as QEMU's -device and [DeviceAdd].
func AddDevice(ctx context.Context, root *kin.Object, spec string) (path string, err error) {
	return addSpec(ctx, spec, "driver", DeviceAdd, tree{root}.addDevice)
}

type addFunc[Args any] func(context.Context, Args) (path string, err error)

func addSpec[Args any](ctx context.Context, spec, implied string, c Command[Args, Empty], add addFunc[Args]) (_ string, err error) {
	var n visit.Node
	if strings.HasPrefix(spec, "{") {
		n, err = jsonvisit.Parse([]byte(spec))
	} else {
		n, err = visit.ParseKeyValue(spec, implied)
	}
	if err != nil {
		return "", err
	}
	args, err := c.arguments(n)
	if err != nil {
		return "", err
	}
	return add(ctx, args)
}

func discardPath[Args any](add addFunc[Args]) func(context.Context, Args) (Empty, error) {
	return func(ctx context.Context, a Args) (Empty, error) {
		_, err := add(ctx, a)
		return Empty{}, err
	}
}

func (t tree) addText(ctx context.Context, a AddTextArgs) (added PathArgs, err error) {
	add := AddObject
	if a.Device {
		add = AddDevice
	}
	added.Path, err = add(ctx, t.root, a.Spec)
	return added, err
}

func checkID(id string) error {
	ok := id != ""
	for i, c := range []byte(id) {
		letter := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
		ok = ok && (letter || i > 0 && ('0' <= c && c <= '9' || c == '-' || c == '.' || c == '_'))
	}
	if !ok {
		return fmt.Errorf("id %.100q is not a letter followed by letters, digits, '-', '.' and '_'", id)
	}
	return nil
}

// creatable finds a class that clients may create. It waits for an apply that is
// upgrading its module, and keeps the next one waiting for a moment or until release.
func (t tree) creatable(ctx context.Context, name string) (class *kin.Class, release func(), err error) {
	class, err = findCreatable(ctx, name)
	s, managed := kin.Service[bridge.Steadier](t.root)
	if err != nil || !managed || class.Module().LinkedIn() {
		return class, func() {}, err
	}
	if release, err = s.SteadyClasses(ctx); err != nil {
		return nil, nil, err
	}
	if class, err = findCreatable(ctx, name); err != nil { // it may have been a version that was withdrawn
		release()
	}
	return class, release, err
}

func findCreatable(ctx context.Context, name string) (*kin.Class, error) {
	class, err := kin.Find(ctx, name)
	switch {
	case err != nil:
		return nil, err
	case class.Abstract():
		return nil, fmt.Errorf("class %q is abstract", name)
	case !class.UserCreatable():
		return nil, fmt.Errorf("class %q is not user-creatable", name)
	}
	return class, nil
}

func (t tree) addObject(ctx context.Context, a ObjectAddArgs) (string, error) {
	if err := checkID(a.ID); err != nil {
		return "", err
	}
	class, release, err := t.creatable(ctx, a.Type)
	if err != nil {
		return "", err
	}
	defer release()
	parent, err := t.container(ctx, objectsPath)
	if err != nil {
		return "", err
	}
	return create(ctx, class, parent, a.ID, a.Members, commitObject)
}

// container waits a little if another client is adding the container just now.
func (t tree) container(ctx context.Context, path string) (*kin.Object, error) {
	for pause := time.Millisecond; ; pause *= 2 {
		o, err := kin.EnsureContainer(ctx, t.root, path)
		if !errors.Is(err, kin.ErrBusy) || pause > time.Second || ctx.Err() != nil {
			return o, err
		}
		time.Sleep(pause)
	}
}

// A commitFunc commits a change that adds o.
type commitFunc func(ctx context.Context, change *kin.Change, o kin.Instance) error

func commitObject(ctx context.Context, change *kin.Change, _ kin.Instance) error {
	return change.Commit(ctx)
}

// create adds a realized object to parent, or leaves no trace of it.
func create(ctx context.Context, class *kin.Class, parent *kin.Object, name string, props []visit.Member, commit commitFunc) (string, error) {
	o, err := class.New()
	if err != nil {
		return "", err
	}
	kin.SetPlugged(o, true)
	var change kin.Change
	defer change.Discard()
	if err := change.Add(parent, name, o); err != nil {
		return "", err
	}
	for i, m := range props {
		if err := setProperty(o, m.Name, m.Value); err != nil {
			return "", withholdKey(err, class, props, i)
		}
	}
	path := kin.Path(o)
	if err := commit(ctx, &change, o); err != nil {
		return "", err
	}
	return path, nil
}

// withholdKey rewords the error for an unknown key in key=value text if the
// class has a secret, as the key may be its tail: pass=a,hunter2=x.
func withholdKey(err error, class *kin.Class, props []visit.Member, i int) error {
	if !errors.Is(err, kin.ErrNoProperty) || props[i].Value.Dialect != visit.KeyValue {
		return err
	}
	var names []string
	secret := false
	for _, p := range class.Properties() {
		names, secret = append(names, p.Name), secret || p.Secret || p.Type != nil && p.Type.HasSecret()
	}
	if !secret {
		return err
	}
	where := "the first key"
	if i > 0 {
		where = fmt.Sprintf("the key after %q", props[i-1].Name)
	}
	return fmt.Errorf("class %q: %w for %s%s", class.Name(), kin.ErrNoProperty, where, spell.Hint(props[i].Name, slices.Values(names)))
}

// acquireChild is acquire for an id, which unlike a path follows no link.
func (t tree) acquireChild(container, id string) (*kin.Object, error) {
	if id == "" || strings.Contains(id, "/") {
		return nil, errorf(DeviceNotFound, "%.100q is not an id", id)
	}
	o, err := t.acquire(container+"/"+id, DeviceNotFound)
	if err == nil && kin.Path(o) != container+"/"+id {
		o.Release()
		return nil, errorf(DeviceNotFound, "%s has no child %q", container, id)
	}
	return o, err
}

func (t tree) deleteObject(ctx context.Context, a IDArgs) (Empty, error) {
	o, err := t.acquireChild(objectsPath, a.ID)
	if err != nil {
		return Empty{}, errors.New(err.Error()) // a GenericError, as from QEMU
	}
	defer o.Release()
	if err := checkDeletable(o); err != nil {
		return Empty{}, err
	}
	return Empty{}, kin.Remove(ctx, o)
}

func checkDeletable(o *kin.Object) error {
	if !o.Class().UserCreatable() {
		return fmt.Errorf("%s cannot be deleted: class %q is not user-creatable", kin.Path(o), o.Class().Name())
	}
	return nil
}
