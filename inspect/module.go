package inspect

import (
	"github.com/kin/kin"
	"github.com/kin/kin/internal/bridge"
	"github.com/kin/kin/objctype"
)

// A loaded module's class has in this program only the Go type of its parent. What
// its own types are like, the module has said. Where that is missing or malformed,
// these functions give nothing, and the class is described as it is here.

var seam = kin.Seam(bridge.Key{})

// Size returns the size and alignment of c's instances. For the class of a loaded
// module they are those of its struct in the module.
func Size(c *kin.Class) (size, align uintptr) {
	for _, k := range ancestry(c) {
		if layout := seam.Layout(k); layout != nil {
			return uintptr(layout.Size), uintptr(layout.Align)
		}
	}
	return c.Type().Size(), uintptr(c.Type().Align())
}

func fieldsInModule(c *kin.Class) (fields []Field) {
	layout := seam.Layout(c)
	if layout == nil {
		return nil
	}
	for _, f := range layout.Fields {
		if encoding, err := objctype.Parse(f.Encoding); err == nil {
			fields = append(fields, Field{f.Name, c, uintptr(f.Offset), uintptr(f.Size), nil, f.GoType, encoding})
		}
	}
	return fields
}

func propertyInModule(p kin.Property) *objctype.Property {
	if p.Class == nil || seam.Layout(p.Class) == nil {
		return nil
	}
	encoding, err := objctype.ParseProperty(seam.Layout(p.Class).Properties[p.Name])
	if err != nil {
		return nil
	}
	return encoding
}

func methodInModule(m kin.Selector) *objctype.Method {
	if m == nil || seam.Encoding(m) == "" {
		return nil
	}
	encoding, err := objctype.ParseMethod(seam.Encoding(m))
	if err != nil {
		return nil
	}
	return encoding
}
