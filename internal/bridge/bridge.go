// Package bridge holds the types that the root package shares with the two sides
// of the module boundary, which reach it through kin.Seam.
package bridge

import (
	"context"
	"errors"
	"io"
	"reflect"
	"time"
)

// A Key admits its holder to kin.Seam. Only this module can name the type.
type Key struct{ _ struct{} }

// ErrSlowGetter is in the error of a glance at a property that did not come in time.
var ErrSlowGetter = errors.New("its getter is slow to answer")

// A Phase is a step of the life cycle, in which one class's hooks run.
type Phase uint8

// The phases. Their numbers are part of the module boundary.
const (
	Init Phase = iota
	PostInit
	HandOver
	Realize
	Unrealize
	CleanUp
	Finalize
	Drained
	Pause
	Resume
	BeforeSave
	AfterLoad
)

// Details is what a class says itself, as opposed to what it inherits.
type Details struct {
	Unsupported []string // what it uses that a module cannot
	HandsOver   bool
	Drains      bool
	Methods     map[string]bool // the names it mentions, and whether it runs code for them
	Properties  map[string]PropertyDetails
}

// PropertyDetails is what a class says about a property that it declares or refines.
type PropertyDetails struct {
	Declared    bool
	Refined     bool // by a default or a validator
	Validated   bool
	TargetClass string
	DependsOn   []string
}

// Values moves the input and output of a method across the boundary. Both
// functions take a pointer, which they do not keep.
type Values interface {
	ReadInput(p any) error
	// WriteOutput also takes the method's error, and returns that or its own.
	WriteOutput(p any, returned error) error
}

// A Layout is how a class lies in the memory of the program that has its code.
// Encodings are those of package objctype.
type Layout struct {
	Size, Align int32             `range:"0.."`
	Fields      []Field           // those that the class adds
	Methods     map[string]string // by name
	Properties  map[string]string
}

// A Field is a field of a class's struct.
type Field struct {
	Name, GoType, Encoding string
	Offset, Size           int32 `range:"0.."`
}

// A Cell is the Var of one object, as the boundary needs it: storing a value is
// apart from telling the observers, so that it can happen under a lock.
type Cell interface {
	Read() Reading
	// Put stores a value, with no checks.
	Put(reflect.Value)
	// Notify tells the observers of any change since they last heard.
	Notify()
}

// A Reading is what a Cell held at one moment.
type Reading interface {
	Value() any
	// Current reports whether the cell still holds it.
	Current() bool
	// Replace is Put, if it is current.
	Replace(reflect.Value) bool
}

// A Remote holds the real value of a shadow's Var.
type Remote interface {
	// Attempt waits for any other that is under way.
	Attempt() Attempt
	// Observed is called before the Var gains an observer.
	Observed()
}

// An Attempt is one try at setting a Remote. It must be ended.
type Attempt interface {
	// Propose sets the value; if conditional, only if nothing has since the attempt began.
	Propose(value reflect.Value, conditional bool) (stored bool, err error)
	End()
}

// StateDetails is what a class itself declares about state.
type StateDetails struct {
	Fields      []StateField
	Counters    []string     // the properties that are Counters and no state
	Conversions []StateField // the names and types that they take
	Phases      []Phase      // those from Pause on for which it has hooks
}

// A StateField describes one field that is state.
type StateField struct {
	Name, Type string
	Secret     bool
	Bare       bool   // it is an ordinary field, which nothing guards
	Var        string // the property, if it is a Var; the host then has the value
}

// A StateKeeper reaches what StateDetails describes, for objects of type O.
type StateKeeper[O any] interface {
	Field(name string, counter bool) RemoteState[O]
	Convert(ctx context.Context, o O, index int, data []byte) error
	RunHooks(ctx context.Context, o O, phase Phase) error
}

// A RemoteState is a state field that a module keeps for objects of type O. Its
// values are as package snapshot encodes them.
type RemoteState[O any] interface {
	Encode(ctx context.Context, o O, w io.Writer, secrets bool) error
	// Decode sets the field, or without data gives it its default.
	Decode(ctx context.Context, o O, data []byte) error
}

// A Callback is a function of a guest's that its host is to call.
type Callback struct {
	Kind     CallbackKind
	Interval time.Duration // of a timer
	Site     string        // the file and line that gave it
}

// A CallbackKind says when. The numbers are part of the module boundary.
type CallbackKind uint8

// The kinds, named for the functions of package kin that they serve.
const (
	Defer CallbackKind = iota
	Go
	Every
	Batch
	Share
	Unshare
	GoPausable
	CallbackKinds
)

// A Relation leads from an object to others. The numbers are part of the module boundary.
type Relation uint8

// The relations. Child and Resolved take a name and a path.
const (
	Parent Relation = iota
	Root
	Child
	Children
	Subtree
	Resolved
	Unhealthy
	Relations
)

// A Question asks something about an object, and has a number for an answer. The
// constants' values are part of the module boundary.
type Question uint8

// The questions, named for the functions of package kin that they serve.
const (
	NumChildren Question = iota
	RetainCount
	Leaving
	Is
	RespondsTo
	Tree // a number that the objects of one tree have in common
	Optional
	Paused
	Questions
)

// A Supervisor is the service of a tree whose failed objects are rebuilt.
type Supervisor[Object any] interface {
	// RepairsSoon reports whether an object that failed now would be rebuilt in a moment.
	RepairsSoon(Object) bool
}

// A Steadier is the service of a tree that applies and restarts may change. Each method
// waits for those that concern it, and keeps later ones waiting for a moment or until release.
type Steadier interface {
	// SteadyObject is for a change by hand, which a successor in the making would not get.
	SteadyObject(ctx context.Context, path string) (release func(), err error)
	// SteadyClasses is for making an object of a module's class, whose upgrade may yet fail.
	SteadyClasses(context.Context) (release func(), err error)
}

// Buses is what changes and loads need of package device.
type Buses[Object any] interface {
	// Join runs the plug hooks of a bus for a device that is in service.
	Join(ctx context.Context, device, bus Object) error

	// HasAddresses reports whether a bus has given the device any.
	HasAddresses(device Object) bool

	// Vacate lets a load give the addresses of a device to others, and the device
	// new ones by Join. End keeps the new addresses, or goes back to the old.
	Vacate(device Object) (end func(moved bool), err error)
}
