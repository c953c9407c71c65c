package qmp

import (
	"time"

	"github.com/kin/kin/visit"
)

// kin's own commands. QEMU answers them with [CommandNotFound].
var (
	// DescribeObject describes an object, with its values and who links to it.
	DescribeObject = NewCommand[PathArgs, Object]("kin-describe-object")
	// DescribeClass describes a class or interface.
	DescribeClass = NewCommand[TypeArgs, Class]("kin-describe-class")
	// ListClasses lists every class and interface, in order of name.
	ListClasses = NewCommand[Empty, []ClassSummary]("kin-list-classes")
	// ListChildren returns a page of an object's children, in the tree's order.
	ListChildren = NewCommand[ChildrenArgs, Page]("kin-list-children")
	// Search returns a page of the matching objects at and below a path,
	// parents before their children.
	Search = NewCommand[SearchArgs, Page]("kin-search")
	// ListDraining returns a page of the objects that are going down and not yet
	// finalized. Those that hold up the others come first.
	ListDraining = NewCommand[DrainingArgs, Draining]("kin-list-draining")
	// SetText sets a property from text, as [visit.Text] reads it.
	SetText = NewCommand[SetTextArgs, Empty]("kin-set-text")
	// Unset returns a property to what a document gave it, else to its default.
	Unset = NewCommand[PropertyArgs, Empty]("kin-unset")
	// SetIf is SetText or Unset for a property that still has a given value, and
	// reports whether it had. The two are one step, as in [kin.SetIf].
	SetIf = NewCommand[SetIfArgs, bool]("kin-set-if")
	// AddText creates an object or device from QEMU's key=value syntax or JSON.
	AddText = NewCommand[AddTextArgs, PathArgs]("kin-add-text")
	// CallMethod sends a message that is marked remote, to an object or a class.
	CallMethod = NewCommand[CallArgs, visit.Node]("kin-call")
)

// MaxPage is the most entries in a [Page].
const MaxPage = 10_000

// ChildrenArgs is the arguments of [ListChildren].
type ChildrenArgs struct {
	Path   string `kin:",required"`
	From   string `kin:",optional"` // begin at the child of this name, not at Offset
	Offset int    `kin:",optional" range:"0.."`
	Limit  int    `kin:",optional" range:"0..10000"` // 0 means MaxPage
}

// SearchArgs is the arguments of [Search].
type SearchArgs struct {
	Path   string `kin:",optional"` // the root if empty
	Text   string `kin:",optional"` // words, each of which is in the path or class name, in any case
	Values bool   `kin:",optional"` // or in a value that is not secret, nor a link
	Type   string `kin:",optional"` // a class or interface
	Links  bool   `kin:",optional"` // keep only objects that link to others, and list the links
	Offset int    `kin:",optional" range:"0.."`
	Limit  int    `kin:",optional" range:"0..10000"` // 0 means MaxPage
}

// A Page is part of a list of objects, which may change between pages.
type Page struct {
	Entries []Entry
	Offset  int // of the first entry
	Total   int // in the whole list
}

// An Entry is an object in brief.
type Entry struct {
	Name      string
	Path      string // canonical
	Type      string
	State     string // of its life cycle
	Children  int
	Condition string  `kin:",optional"` // its own, unless that is ok
	Below     string  `kin:",optional"` // the worst condition of its descendants, likewise
	Links     []Link  `kin:",optional"`
	Matches   []Match `kin:",optional"`
}

// A Match is a value in which [Search] found a word.
type Match struct {
	Property string
	Excerpt  string
}

// DrainingArgs is the arguments of [ListDraining].
type DrainingArgs struct {
	Offset int `kin:",optional" range:"0.."`
	Limit  int `kin:",optional" range:"0..10000"` // 0 means MaxPage
}

// Draining is the result of [ListDraining].
type Draining struct {
	Entries []Straggler
	Total   int // in the whole list
}

// A Straggler is an object that is on its way down.
type Straggler struct {
	Path   string // that it had, and that a successor may have now
	Type   string
	Since  time.Time
	Reason string // what it waits for, in words
}

// A Link is a reference between objects, by their canonical paths.
type Link struct {
	From, Property, To string
}

// An Object is the result of [DescribeObject]. Its children are not among its
// properties, as there may be very many: see [ListChildren].
type Object struct {
	Entry
	Health     *Health  // nil on QEMU
	Doc        string   `kin:",optional"`
	Ancestry   []string // its class first
	Interfaces []string
	Properties []Property
	Methods    []Method
	Signals    []Signal
	LinkedFrom []Link // at most MaxPage
}

// A ClassSummary is a class in brief.
type ClassSummary struct {
	Name          string
	Parent        string `kin:",optional"`
	Doc           string `kin:",optional"`
	Module        string `kin:",optional"` // the loaded module that it is from
	Abstract      bool   `kin:",optional"`
	Interface     bool   `kin:",optional"`
	UserCreatable bool   `kin:",optional"`
	Instances     int    // of exactly this class, in the whole process
	Size, Align   int    // of an instance, in bytes
}

// A Class is the result of [DescribeClass].
type Class struct {
	ClassSummary
	Ancestry   []string // itself first
	Interfaces []string
	Subclasses []string // direct ones
	Properties []Property
	Methods    []Method
	Signals    []Signal

	Implementers []string `kin:",optional"` // of an interface: every class that has it
	ClassMethods []Method
	Fields       []GoField // in order of offset
}

// A GoField is a field of a class's Go struct, tagged or not. Its value is never sent.
type GoField struct {
	Name         string
	Declarer     string
	Type         string // as Go spells it
	Encoding     string // as Objective-C does
	Offset, Size int
}

// A Property describes a property. Only [DescribeObject] gives a value.
type Property struct {
	Field
	Role     string      `enum:"plain,live,computed,alias,link,links,child,children"`
	Declarer string      `kin:",optional"` // the class; empty if only this object has it
	Live     bool        `kin:",optional"` // it can be set on a realized object
	ReadOnly bool        `kin:",optional"`
	Value    *visit.Node // nil if it is secret or unreadable
	Error    string      `kin:",optional"` // why it is unreadable
	Encoding string      `kin:",optional"` // its Objective-C attribute string
}

// A Field describes a property, a struct's member, or a value without a name.
type Field struct {
	Name     string  `kin:",optional"`
	Type     string  // the QOM label
	Doc      string  `kin:",optional"`
	Required bool    `kin:",optional"`
	Secret   bool    `kin:",optional"`
	Default  *string // as SetText takes it

	// Kind is the name of a visit.Kind. For a link or child it is "ref", and
	// for a list of them "list".
	Kind     string
	Bits     int      `kin:",optional"`
	Min, Max string   `kin:",optional"`
	Enum     []string `kin:",optional"`
	Elem     *Field   // of a list, map or optional
	Members  []Field  `kin:",optional"` // of a struct; left out where a type is within itself
}

// A Method describes a method. In and Out are nil where it has none.
type Method struct {
	Name     string
	Doc      string `kin:",optional"`
	Declarer string
	Remote   bool `kin:",optional"` // CallMethod may call it
	Optional bool `kin:",optional"` // it is declared here, for others to implement
	In, Out  *Field
	Wrappers int    `kin:",optional"`
	Encoding string `kin:",optional"`
}

// A Signal describes a signal.
type Signal struct {
	Name     string
	Doc      string `kin:",optional"`
	Data     *Field
	Encoding string `kin:",optional"`
}

// SetTextArgs is the arguments of [SetText]. For a list, map or struct, text
// that begins with a bracket or brace is JSON.
type SetTextArgs struct {
	Path     string `kin:",required"`
	Property string `kin:",required"`
	Text     string `kin:",required"`
}

// SetIfArgs is the arguments of [SetIf].
type SetIfArgs struct {
	Path     string     `kin:",required"`
	Property string     `kin:",required"`
	Was      visit.Node `kin:",required"` // exactly as [QOMGet] gave it
	Text     *string    // nil unsets
}

// AddTextArgs is the arguments of [AddText].
type AddTextArgs struct {
	Spec   string `kin:",required"` // such as "logfile,id=log,path=a.log"
	Device bool   `kin:",optional"` // as device_add does, not as object-add
}

// CallArgs is the arguments of [CallMethod]. The input is Input, or else Text
// as [SetText] reads it. Without either it is empty.
type CallArgs struct {
	Path   string `kin:",required"`
	Class  bool   `kin:",optional"` // Path is the name of a class, and Method a class method
	Method string `kin:",required"`
	Input  *visit.Node
	Text   *string
}
