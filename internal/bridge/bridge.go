// Package bridge holds the types that the root package shares with the two sides
// of the module boundary, which reach it through kin.Seam.
package bridge

// A Key admits its holder to kin.Seam. Only this module can name the type.
type Key struct{ _ struct{} }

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
	Phases
)

// Details is what a class says itself, as opposed to what it inherits.
type Details struct {
	Unsupported []string // what it uses that a module cannot
	HandsOver   bool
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
	WriteOutput(p any) error
}
