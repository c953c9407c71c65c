package inspect

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"github.com/kin/kin"
	"github.com/kin/kin/visit"
)

// An ABI is what modules, documents and remote callers may rely on in a set of
// classes. Save one with each release, and check the next against it. It is
// immutable, and the same on every architecture.
type ABI struct{ file abiFile }

const (
	abiVersion = 1
	maxABISize = 256 << 20
)

// An abiFile is the stored form. Each class lists what it inherits too, so that
// moving a member up to a parent is no change.
type abiFile struct {
	Version int                 `json:"kin-abi"`
	Classes map[string]abiClass `json:"classes"`
}

type abiClass struct {
	Parent       string                 `json:"parent,omitempty"`
	Interface    bool                   `json:"interface,omitempty"`
	Abstract     bool                   `json:"abstract,omitempty"`
	Final        bool                   `json:"final,omitempty"`
	Interfaces   []string               `json:"interfaces,omitempty"`
	Properties   map[string]abiProperty `json:"properties,omitempty"` // signals too
	Methods      map[string]abiMethod   `json:"methods,omitempty"`
	ClassMethods map[string]abiMethod   `json:"class-methods,omitempty"`
	State        map[string]string      `json:"state,omitempty"`    // the types by name
	Converts     map[string][]string    `json:"converts,omitempty"` // the earlier types of each state that it takes
}

type abiProperty struct {
	Type     string   `json:"type"`
	Enum     []string `json:"enum,omitempty"`
	Required bool     `json:"required,omitempty"`
	ReadOnly bool     `json:"readonly,omitempty"`
	Live     bool     `json:"live,omitempty"`
}

type abiMethod struct {
	Type        string `json:"type,omitempty"` // empty for a reserved slot
	Required    bool   `json:"required,omitempty"`
	Implemented bool   `json:"implemented,omitempty"`
	Remote      bool   `json:"remote,omitempty"`
}

// SnapshotABI returns the ABI of the given classes and interfaces, which are
// usually [kin.Classes].
func SnapshotABI(classes []*kin.Class) *ABI {
	file := abiFile{abiVersion, make(map[string]abiClass)}
	for _, c := range classes {
		class := abiClass{
			Interface: c.IsInterface(), Abstract: c.Abstract(), Final: c.Final(),
			Properties: make(map[string]abiProperty), Methods: abiMethods(c), ClassMethods: abiMethods(c.Class()),
		}
		if parent := c.Parent(); parent != nil {
			class.Parent = parent.Name()
		}
		for _, i := range c.Interfaces() {
			class.Interfaces = append(class.Interfaces, i.Name())
		}
		slices.Sort(class.Interfaces)
		for _, p := range slices.Concat(c.Properties(), c.Signals()) {
			class.Properties[p.Name] = abiPropertyOf(p)
		}
		class.State, class.Converts = make(map[string]string), make(map[string][]string)
		for _, f := range c.State() {
			class.State[f.Name] = f.Type
		}
		for _, f := range c.StateConversions() {
			class.Converts[f.Name] = append(class.Converts[f.Name], f.Type)
		}
		file.Classes[c.Name()] = class
	}
	return &ABI{file}
}

func abiPropertyOf(p kin.Property) abiProperty {
	a := abiProperty{Enum: p.Enum, Required: p.Required, ReadOnly: p.ReadOnly, Live: p.Live}
	switch {
	case p.Type == nil:
		a.Type = p.Label
	case p.Kind == kin.SignalProperty:
		a = abiProperty{Type: "signal<" + shape(p.Type, nil) + ">"}
	default:
		a.Type = shape(p.Type, nil)
		if a.Enum == nil {
			a.Enum = p.Type.Enum()
		}
	}
	return a
}

func abiMethods(c *kin.Class) map[string]abiMethod {
	methods := make(map[string]abiMethod)
	for _, m := range c.Methods() {
		method := abiMethod{Required: m.Required, Implemented: m.Impl.Class != nil, Remote: m.Remote}
		if m.Selector != nil {
			method.Type = goShape(m.Selector.In()) + " -> " + goShape(m.Selector.Out())
		}
		methods[m.Name] = method
	}
	return methods
}

// goShape falls back on the Go name of a type that only Go callers can pass.
func goShape(t reflect.Type) string {
	if codec, err := visit.TypeOf(t); err == nil {
		return shape(codec, nil)
	}
	return t.String()
}

// shape spells a type by its structure, as modules and documents see it, so that
// renaming a Go type is no change. Outer holds the types that t is within.
func shape(t *visit.Type, outer []*visit.Type) string {
	if i := slices.Index(outer, t); i >= 0 {
		return fmt.Sprintf("outer[%d]", len(outer)-i)
	}
	outer = append(outer, t)
	name := t.Kind().String()
	switch kind := t.Go().Kind(); {
	case t.Kind() == visit.KindRef:
		if c := kin.ClassFor(t.Go()); c != nil {
			name += "<" + c.Name() + ">"
		}
	case t.Kind() == visit.KindStruct:
		var members []string
		for f := range t.Fields() {
			member := f.Name + ": " + shape(f.Type, outer)
			if f.Required {
				member += " required"
			}
			members = append(members, member)
		}
		name = "{" + strings.Join(members, ", ") + "}"
	case t.Kind() == visit.KindInt, t.Kind() == visit.KindUint, t.Kind() == visit.KindFloat:
		if kind == reflect.Int || kind == reflect.Uint || kind == reflect.Uintptr {
			return name + "64" // as in a module, whatever the host
		}
		name += fmt.Sprint(t.Bits())
	case kind == reflect.Array && t.Kind() != visit.KindText:
		name += fmt.Sprintf("[%d]", t.Go().Len())
	}
	switch {
	case t.Key() != nil:
		return name + "<" + shape(t.Key(), outer) + ", " + shape(t.Elem(), outer) + ">"
	case t.Elem() != nil:
		return name + "<" + shape(t.Elem(), outer) + ">"
	}
	return name
}

// Write stores the ABI as JSON, in an order that suits version control.
func (a *ABI) Write(w io.Writer) error {
	enc := json.NewEncoder(w)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "\t")
	return enc.Encode(a.file)
}

// ReadABI reads what [ABI.Write] stored, up to 256 MiB.
func ReadABI(r io.Reader) (*ABI, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxABISize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxABISize {
		return nil, fmt.Errorf("an ABI snapshot is at most %d MiB", maxABISize>>20)
	}
	var file abiFile
	// Unmarshal goes on past a value of the wrong type, so a later format still
	// gives its version.
	err = json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &file)
	switch {
	case file.Version != 0 && file.Version != abiVersion:
		return nil, fmt.Errorf("the ABI snapshot has format %d, and this program reads format %d", file.Version, abiVersion)
	case err != nil:
		return nil, fmt.Errorf("not an ABI snapshot in UTF-8 JSON: %w", err)
	case file.Version == 0 || file.Classes == nil:
		return nil, errors.New(`not an ABI snapshot: it lacks "kin-abi" or "classes"`)
	}
	return &ABI{file}, nil
}
