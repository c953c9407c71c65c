package kintest

import (
	"fmt"
	"reflect"
	"sync/atomic"

	"github.com/kin/kin"
)

// Fake adds an object that casts and links see as value, such as a
// *bytes.Buffer for a kin.Link[io.Writer]. It is borrowed until the test ends.
func Fake[V any](tree *Tree, value V) *kin.Object {
	tree.t.Helper()
	return Stub(tree, func(c *kin.Def[kin.Object]) {
		kin.Expose(c, func(*kin.Object) V { return value })
	})
}

var stubs atomic.Uint64

// Stub adds an object of a new subclass of T's class, for a link that needs a
// T. That class may be abstract: configure, which may be nil, implements or
// overrides its methods. The subclass lasts until the test ends.
func Stub[T any](tree *Tree, configure func(*kin.Def[T])) *T {
	tree.t.Helper()
	parent := kin.ClassFor(reflect.TypeFor[T]())
	if parent == nil {
		tree.t.Fatalf("no class is defined for %v", reflect.TypeFor[T]())
	}
	class, err := kin.Subclass(parent, fmt.Sprintf("fake-%s-%d", parent.Name(), stubs.Add(1)), configure)
	if err != nil {
		tree.t.Fatal(err)
	}
	tree.classes = append(tree.classes, class)
	tree.fakes++
	t, _ := kin.As[*T](AddClass(tree, fmt.Sprint("fake", tree.fakes), class.Name(), nil))
	return t
}
