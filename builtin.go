package kin

// A Container is an object that only has children. Its class is "container".
type Container struct{ Object }

// A Bus is the base, "bus", of what devices plug into. [Holders] finds them.
type Bus struct{ Object }

// A Device is the base, "device", of what QMP's device_add creates, if the
// class is also user-creatable.
type Device struct {
	Object
	ParentBus Link[*Bus] `kin:"parent_bus,fixed" doc:"the bus that it is plugged into"`
}

var builtin struct {
	userCreatable *Class
	typeProperty  *property
}

func init() {
	object := Define("object", func(c *Def[Object]) {
		c.Doc("the root of all classes")
		c.Abstract()
		c.Property(Computed(`type doc:"the name of its class"`, func(o *Object) (string, error) { return o.Class().name, nil }, nil))
	})
	builtin.typeProperty = object.shape.Load().props.order[0]
	builtin.userCreatable = DefineInterface("user-creatable", func(c *Def[Object]) {
		c.Doc("classes that documents and remote callers may create")
	})
	Define("container", func(c *Def[Container]) { c.Doc("holds other objects") })
	Define("bus", func(c *Def[Bus]) {
		c.Doc("what devices plug into")
		c.Abstract()
	})
	Define("device", func(c *Def[Device]) {
		c.Doc("what device_add creates")
		c.Abstract()
		c.Property(Computed(`realized doc:"whether it is in service"`, func(d *Device) (bool, error) { return d.state() == Realized, nil }, nil))
	})
}
