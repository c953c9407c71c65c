package qmp

import "github.com/kin/kin/visit"

// QEMU's commands for objects and devices, which kin answers too.
var (
	QOMList              = NewCommand[PathArgs, []PropertyInfo]("qom-list")
	QOMListGet           = NewCommand[ListGetArgs, []PropertyValues]("qom-list-get") // QEMU 10.1 and later
	QOMGet               = NewCommand[PropertyArgs, visit.Node]("qom-get")
	QOMSet               = NewCommand[SetArgs, Empty]("qom-set")
	QOMListTypes         = NewCommand[ListTypesArgs, []TypeInfo]("qom-list-types")
	QOMListProperties    = NewCommand[TypeArgs, []PropertyInfo]("qom-list-properties")
	ObjectAdd            = NewCommand[ObjectAddArgs, Empty]("object-add")
	ObjectDel            = NewCommand[IDArgs, Empty]("object-del")
	DeviceAdd            = NewCommand[DeviceAddArgs, Empty]("device_add")
	DeviceDel            = NewCommand[IDArgs, Empty]("device_del")
	DeviceListProperties = NewCommand[TypeArgs, []PropertyInfo]("device-list-properties")
)

// DeviceDeleted marks the end of [DeviceDel].
var DeviceDeleted = NewEvent[DeviceDeletedData]("DEVICE_DELETED")

// PathArgs names an object by an absolute or partial path.
type PathArgs struct {
	Path string `kin:",required"`
}

// PropertyArgs names a property.
type PropertyArgs struct {
	Path     string `kin:",required"`
	Property string `kin:",required"`
}

// SetArgs is the arguments of [QOMSet].
type SetArgs struct {
	Path     string     `kin:",required"`
	Property string     `kin:",required"`
	Value    visit.Node `kin:",required"`
}

// ListGetArgs is the arguments of [QOMListGet].
type ListGetArgs struct {
	Paths []string `kin:",required"`
}

// ListTypesArgs is the arguments of [QOMListTypes].
type ListTypesArgs struct {
	Implements *string // a class or interface
	Abstract   bool    `kin:",optional"` // list abstract types too
}

// TypeArgs names a class.
type TypeArgs struct {
	Typename string `kin:",required"`
}

// IDArgs names an object or device to delete.
type IDArgs struct {
	ID string `kin:",required"`
}

// ObjectAddArgs is the arguments of [ObjectAdd]. Rest holds the properties.
type ObjectAddArgs struct {
	Type string `kin:"qom-type,required"`
	ID   string `kin:",required"`
	Rest
}

// DeviceAddArgs is the arguments of [DeviceAdd]. Rest holds the properties.
type DeviceAddArgs struct {
	Driver string `kin:",required"`
	ID     *string
	Bus    *string
	Rest
}

// DeviceDeletedData is the data of [DeviceDeleted].
type DeviceDeletedData struct {
	Device string `kin:",optional"` // the id, if it had one
	Path   string `kin:",required"`
}

// A PropertyInfo is what QEMU's commands say of a property. Type is a label,
// such as int, child<T> or link<T>.
type PropertyInfo struct {
	Name         string `kin:",required"`
	Type         string `kin:",required"`
	Description  string `kin:",optional"`
	DefaultValue *visit.Node
}

// PropertyValues is the result of [QOMListGet] for one path.
type PropertyValues struct {
	Properties []PropertyValue `kin:",required"`
}

// A PropertyValue is a property with its value, which is nil if unreadable.
type PropertyValue struct {
	Name  string `kin:",required"`
	Type  string `kin:",required"`
	Value *visit.Node
}

// A TypeInfo is an entry in the result of [QOMListTypes].
type TypeInfo struct {
	Name     string `kin:",required"`
	Parent   string `kin:",optional"`
	Abstract bool   `kin:",optional"`
}
