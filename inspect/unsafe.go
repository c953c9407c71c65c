package inspect

import (
	"reflect"

	"github.com/kin/kin"
)

// structOf returns the part of o that is the struct of c, which must be o's
// class or an ancestor. Each class's struct begins with its parent's, so that
// part is at o's own address.
func structOf(o *kin.Object, c *kin.Class) reflect.Value {
	return reflect.NewAt(c.Type(), reflect.ValueOf(o).UnsafePointer()).Elem()
}

// unlocked returns the addressable v without the mark that reflect puts on
// unexported fields. Type and address stay the same, and nothing in this
// package writes through the result.
func unlocked(v reflect.Value) reflect.Value {
	return reflect.NewAt(v.Type(), v.Addr().UnsafePointer()).Elem()
}
