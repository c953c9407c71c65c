package kin_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"time"

	"github.com/kin/kin"
)

// The examples in this file do what XNU's OSMetaClass does. See
// docs/mapping.md.

// loadDriver loads a module of one class, with the same name.
func loadDriver(spec kin.ModuleSpec, parent string, configure func(*kin.Def[kin.Object])) (*kin.Module, error) {
	load, err := kin.BeginLoad(context.Background(), spec)
	if err != nil {
		return nil, err
	}
	load.Define(spec.ID, parent, configure)
	return load.Commit(context.Background())
}

func Example_osMetaClassLoading() {
	ctx := context.Background()
	load, err := kin.BeginLoad(ctx, kin.ModuleSpec{ID: "com.example.hid", Version: "1.0"}) // preModLoad
	if err != nil {
		log.Fatal(err)
	}
	load.Define("hid-mouse", "hid-device", nil)
	load.Define("hid-device", "object", (*kin.Def[kin.Object]).Abstract)
	fmt.Println(load.Err())         // checkModLoad
	module, err := load.Commit(ctx) // postModLoad
	if err != nil {
		log.Fatal(err)
	}

	class, _ := kin.Lookup("hid-mouse")
	fmt.Println(class.Name(), class.Parent().Name(), class.Module().ID(), class.Type().Size() > 0)

	mouse, _ := kin.NewByName("hid-mouse")
	fmt.Println(mouse.Class().Is(class.Parent()), kin.Is(mouse, "hid-device"), kin.Is(mouse, "bus"))
	mouse.Release()

	fmt.Println(module.Unload())
	_, err = class.New()
	fmt.Println(errors.Is(err, kin.ErrUnloaded))
	// Output:
	// <nil>
	// hid-mouse hid-device com.example.hid true
	// true true false
	// <nil>
	// true
}

func Example_osMetaClassCounts() {
	base, err := loadDriver(kin.ModuleSpec{ID: "usb-device", Version: "1.0"}, "object", nil)
	if err != nil {
		log.Fatal(err)
	}
	defer base.Unload()
	driver, err := loadDriver(kin.ModuleSpec{ID: "usb-camera", Version: "1.0"}, "usb-device", nil)
	if err != nil {
		log.Fatal(err)
	}
	defer driver.Unload()

	camera := driver.Classes()[0]
	for range 2 {
		obj, _ := camera.New()
		defer obj.Release()
	}
	for _, c := range []*kin.Class{camera, camera.Parent()} {
		fmt.Println(c.Name(), c.Instances(), c.UseCount(), c.Module().HasInstances())
	}
	fmt.Println(errors.Is(driver.Unload(), kin.ErrInUse))

	noTime := func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return a
	}
	driver.ReportInstances(slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{ReplaceAttr: noTime})))
	// Output:
	// usb-camera 2 2 true
	// usb-device 0 1 true
	// true
	// level=INFO msg="class is in use" module=usb-camera class=usb-camera instances=2 count=2
}

func Example_osMetaClassIdleUnload() {
	stopped := make(chan struct{})
	spec := kin.ModuleSpec{ID: "idle-driver", Version: "1.0", AutoUnload: true, Stop: func() { close(stopped) }}
	if _, err := loadDriver(spec, "object", nil); err != nil {
		log.Fatal(err)
	}
	kin.ConsiderUnloads(time.Hour)
	kin.ConsiderUnloads(time.Millisecond) // in place of the first
	<-stopped
	_, err := kin.Lookup("idle-driver")
	fmt.Println(errors.Is(err, kin.ErrNoClass))
	// Output: true
}

func Example_osMetaClassRetain() {
	obj := kin.New[kin.Container]()
	kin.RetainTagged(obj, "cache")
	fmt.Println(kin.RetainCount(obj))
	kin.ReleaseTagged(obj, "cache")

	obj.Retain() // as if one of its own parts held it
	kin.ReleaseBelow(obj, 2)
	fmt.Println(kin.StateOf(obj))

	class := obj.Class() // is an object too, but is not counted
	class.Retain()
	class.Release()
	class.Release()
	fmt.Println(kin.RetainCount(class))
	// Output:
	// 2
	// finalized
	// 0
}

func Example_osMetaClassFinal() {
	module, err := loadDriver(kin.ModuleSpec{ID: "secure-clock", Version: "1.0"}, "object", (*kin.Def[kin.Object]).Final)
	if err != nil {
		log.Fatal(err)
	}
	defer module.Unload()

	_, err = loadDriver(kin.ModuleSpec{ID: "fake-clock", Version: "1.0"}, "secure-clock", nil)
	fmt.Println(err)
	// Output:
	// module fake-clock: class "fake-clock" cannot descend from "secure-clock", which is final in module secure-clock
}

func Example_osMetaClassReservedSlots() {
	ctx := context.Background()
	module, err := loadDriver(kin.ModuleSpec{ID: "audio-engine", Version: "1.0"}, "object", func(c *kin.Def[kin.Object]) {
		c.Reserve("mute")
	})
	if err != nil {
		log.Fatal(err)
	}
	engine, _ := kin.NewByName("audio-engine")
	_, err = kin.Call(ctx, engine, "mute", nil)
	fmt.Println(err)
	engine.Release()
	module.Unload()

	// The next version puts the slot to use.
	mute := kin.NewMethod[kin.Object, kin.Void, string]("mute")
	module, err = loadDriver(kin.ModuleSpec{ID: "audio-engine", Version: "1.1"}, "object", func(c *kin.Def[kin.Object]) {
		kin.Implement(c, mute, func(*kin.Object, context.Context, kin.Void) (string, error) { return "muted", nil })
	})
	if err != nil {
		log.Fatal(err)
	}
	defer module.Unload()
	engine, _ = kin.NewByName("audio-engine")
	defer engine.Release()
	fmt.Println(kin.Call(ctx, engine, "mute", nil))
	// Output:
	// <audio-engine>: method "mute" is a slot reserved by class "audio-engine" and is not in use
	// muted <nil>
}
