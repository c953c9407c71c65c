package qom

import (
	"context"
	"slices"

	"github.com/kin/kin/qmp"
)

// A schemaEntry is the part of an entry of QEMU's schema that ObjectOptions reads.
type schemaEntry struct {
	Name, ArgType, JSONType string
	Members                 []struct{ Name, Type string }
	Variants                []struct{ Case, Type string }
}

var querySchema = qmp.NewCommand[qmp.Empty, []schemaEntry](qmp.QuerySchema.Name())

var jsonLabels = map[string]string{"boolean": "bool", "int": "int", "number": "number", "string": "str"}

// ObjectOptions lists what QEMU's object-add takes for a class, or nothing if
// it does not take the class. It reads the schema, and so makes no instance.
// An enum, list or struct has no label.
func (c Conn) ObjectOptions(ctx context.Context, class string) (options []qmp.PropertyInfo, _ error) {
	schema, err := call(ctx, c, querySchema, qmp.Empty{})
	if err != nil {
		return nil, err
	}
	find := func(name string) schemaEntry {
		if i := slices.IndexFunc(schema, func(e schemaEntry) bool { return e.Name == name }); i >= 0 {
			return schema[i]
		}
		return schemaEntry{}
	}
	for _, variant := range find(find(qmp.ObjectAdd.Name()).ArgType).Variants {
		if variant.Case != class {
			continue
		}
		for _, m := range find(variant.Type).Members {
			options = append(options, qmp.PropertyInfo{Name: m.Name, Type: jsonLabels[find(m.Type).JSONType]})
		}
	}
	return options, nil
}
