package kin_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"reflect"

	"github.com/kin/kin"
	"github.com/kin/kin/visit"
	"github.com/kin/kin/visit/jsonvisit"
)

// The examples in this file do what QEMU's object model does. See
// docs/mapping.md.

type Disk struct {
	kin.Device
	Size  visit.Size      `kin:"size" default:"1M"`
	Label kin.Var[string] `kin:"label"`
}

type Floppy struct{ Disk }

var (
	identify  = kin.NewMethod[Disk, kin.Void, string]("identify")
	diskMedia = kin.NewKey[string](kin.Assigned)
	removable = kin.DefineInterface("removable", nil)
)

func init() {
	// The order of definitions does not matter.
	kin.Define("floppy", func(c *kin.Def[Floppy]) {
		c.Adopt(removable)
		kin.SetData(c, diskMedia, "magnetic")
		kin.Implement(c, identify, func(f *Floppy, ctx context.Context, in kin.Void) (string, error) {
			inherited, err := kin.Super(ctx, identify, f, in)
			return "floppy " + inherited, err
		})
		c.Variant("floppy-dd", func(c *kin.Def[Floppy]) { c.Default("size", "720K") })
	})
	kin.Define("disk", func(c *kin.Def[Disk]) {
		c.Abstract()
		c.OnSubclass(func(sub *kin.Def[Disk]) { sub.Default("label", sub.Class().Name()) })
		kin.Implement(c, identify, func(d *Disk, _ context.Context, _ kin.Void) (string, error) {
			return "disk of " + d.Size.String(), nil
		})
	})
}

// A TypeInfo and its registration are one call of Define.
func Example_qomTypes() {
	class, err := kin.Lookup("floppy-dd")
	if err != nil {
		log.Fatal(err)
	}
	for c := class; c != nil; c = c.Parent() {
		fmt.Println(c.Name(), c.Type(), c.Abstract())
	}
	fmt.Println(diskMedia.Data(class))
	fmt.Println(class.Is(removable))
	// Output:
	// floppy-dd kin_test.Floppy false
	// floppy kin_test.Floppy false
	// disk kin_test.Disk true
	// device kin.Device true
	// object kin.Object true
	// magnetic true
	// true
}

func Example_qomObjects() {
	obj, err := kin.NewByName("floppy-dd")
	if err != nil {
		log.Fatal(err)
	}
	defer obj.Release()

	if disk, ok := kin.As[*Disk](obj); ok {
		fmt.Println(disk.Label.Get())
		fmt.Println(identify.Send(context.Background(), disk, kin.Void{}))
	}
	_, ok := kin.As[*kin.Bus](obj)
	fmt.Println(ok)

	_, err = kin.NewByName("disk")
	fmt.Println(errors.Is(err, kin.ErrAbstract))
	// Output:
	// floppy-dd
	// floppy disk of 720K <nil>
	// false
	// true
}

func Example_qomProperties() {
	floppy := kin.New[Floppy]()
	defer floppy.Release()

	// A property of this object alone, with a getter and hooks.
	sectors := kin.Computed("sectors", func(d *Disk) (uint64, error) { return uint64(d.Size) / 512, nil }, nil)
	sectors.Init = func(*kin.Object) { fmt.Println("init") }
	sectors.Release = func(*kin.Object) { fmt.Println("release") }
	fmt.Println(kin.AddProperty(floppy, sectors))
	fmt.Println(errors.Is(kin.AddProperty(floppy, sectors), kin.ErrExists))

	// Typed access, and access through visitors.
	fmt.Println(kin.Set(floppy, "label", "boot"))
	fmt.Println(kin.Visit(floppy, "size", visit.Text("1440K")))
	fmt.Println(kin.Get[uint64](floppy, "sectors"))
	var w visit.Writer
	if err := kin.Visit(floppy, "label", &w); err != nil {
		log.Fatal(err)
	}
	text, _ := jsonvisit.Marshal(w.Node())
	fmt.Printf("%s\n", text)

	fmt.Println(kin.RemoveProperty(floppy, "sectors"))
	// Output:
	// init
	// <nil>
	// true
	// <nil>
	// <nil>
	// 2880 <nil>
	// "boot"
	// release
	// <nil>
}

func Example_qomClassProperties() {
	class := kin.ClassFor(reflect.TypeFor[Floppy]())
	undo, err := kin.Extend(class, func(c *kin.Def[Floppy]) {
		c.Property(kin.Stored[kin.Var[bool]](`write-protect default:"on"`))
	})
	if err != nil {
		log.Fatal(err)
	}
	floppy := kin.New[Floppy]()
	defer floppy.Release()
	fmt.Println(kin.Get[bool](floppy, "write-protect"))

	undo()
	_, err = kin.Get[bool](floppy, "write-protect")
	fmt.Println(errors.Is(err, kin.ErrNoProperty))
	// Output:
	// true <nil>
	// true
}

func Example_qomLifeCycle() {
	ctx := context.Background()
	say := func(step string) func(*Floppy) { return func(*Floppy) { fmt.Println(step) } }
	class, err := kin.Subclass(kin.ClassFor(reflect.TypeFor[Floppy]()), "noisy-floppy", func(c *kin.Def[Floppy]) {
		c.OnInit(say("init"))
		c.OnPostInit(say("post-init"))
		c.OnRealize(func(f *Floppy, _ context.Context) error {
			fmt.Println("realize", kin.Path(f))
			return nil
		})
		c.OnUnrealize(func(*Floppy, context.Context) error {
			fmt.Println("unrealize")
			return nil
		})
		c.OnFinalize(say("finalize"))
	})
	if err != nil {
		log.Fatal(err)
	}
	defer class.Dispose()
	root := kin.NewRoot()
	defer kin.Close(ctx, root)

	drive, err := class.New()
	if err != nil {
		log.Fatal(err)
	}
	drive.Retain() // Add takes over the first reference
	if err := errors.Join(kin.Add(ctx, root, "a", drive), kin.Remove(ctx, drive)); err != nil {
		log.Fatal(err)
	}
	fmt.Println("last release")
	drive.Release()
	// Output:
	// init
	// post-init
	// realize /a
	// unrealize
	// last release
	// finalize
}
