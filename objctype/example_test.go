package objctype_test

import (
	"errors"
	"fmt"
	"log"
	"reflect"

	"github.com/kin/kin/objctype"
)

func Example() {
	t, err := objctype.Parse(`{Item="tag"c"weight"d"title"@"NSString"}`)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(t.Plain())
	fmt.Println(t.Decl("item"))
	fmt.Println(t.Layout(objctype.I386))
	// Output:
	// {Item=cd@}
	// struct Item { char tag; double weight; NSString *title; } item
	// {16 4 [0 4 12]} <nil>
}

// The encoding of an instance variable names its declared class, so the class
// is known even while the variable is nil.
func ExampleType_ClassName() {
	ivar := objctype.MustParse(`@"NSString"`)
	fmt.Println(ivar.ClassName())
	fmt.Println(ivar.Decl("myIVar"))
	// Output:
	// NSString
	// NSString *myIVar
}

func ExampleParseProperty() {
	p, err := objctype.ParseProperty(`T@"NSString",&,V_myproperty`)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(p.Lookup(objctype.Ivar))
	fmt.Println(p.Decl("myproperty"))
	// Output:
	// _myproperty true
	// @property (retain) NSString *myproperty
}

// Clang keeps the extended form for the methods of protocols, and the plain
// form for all others.
func ExampleParseMethod() {
	m, err := objctype.ParseMethod(`@"NSString"12@0:4@"NSArray"8`)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("-", m.Decl("barWithArray:"))
	fmt.Println(m.Plain())
	// Output:
	// - (NSString *)barWithArray:(NSArray *)arg1
	// @12@0:4@8
}

// The numbers in a method's encoding are the size of its arguments together,
// and the offset of each.
func ExampleMethod_WithOffsets() {
	m, err := objctype.ParseMethod("@@:@")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(m.WithOffsets(objctype.I386))
	fmt.Println(m.WithOffsets(objctype.ARM64))
	// Output:
	// @12@0:4@8 <nil>
	// @24@0:8@16 <nil>
}

func ExampleSizeof() {
	fmt.Println(objctype.Sizeof("{CGRect={CGPoint=dd}{CGSize=dd}}", objctype.ARM64))

	_, _, err := objctype.Sizeof("{Flags=b1b7}", objctype.ARM64)
	fmt.Println(errors.Is(err, objctype.ErrNoLayout), err)

	_, _, err = objctype.Sizeof("[4i}", objctype.ARM64)
	fmt.Println(err)
	// Output:
	// 32 8 <nil>
	// true objctype: no layout: a bit-field is encoded without its storage type
	// objctype: byte 3: expected ']', found "}"
}

func ExampleFromGo() {
	type Window struct{}
	type View struct {
		Alpha  float32
		Next   *View
		Window *Window
	}
	classes := func(t reflect.Type) *objctype.Type {
		if t == reflect.TypeFor[*Window]() {
			return objctype.ObjectOf("NSWindow")
		}
		return nil
	}
	fmt.Println(objctype.FromGo(reflect.TypeFor[View](), classes))
	// Output:
	// {objctype_test.View="Alpha"f"Next"^{objctype_test.View}"Window"@"NSWindow"}
}
