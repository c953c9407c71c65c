// Package ref lets package visit recognise kin objects without importing kin.
package ref

import "reflect"

// Is reports whether values of a type refer to kin objects. Package kin sets
// it while it initialises; it is nil in a program that does not import kin.
var Is func(reflect.Type) bool
