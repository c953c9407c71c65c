package inspect_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/kin/kin"
	"github.com/kin/kin/inspect"
	"github.com/kin/kin/objctype"
)

type Chardev struct{ kin.Object }

type UART struct {
	kin.Object
	Backend kin.Link[*Chardev] `kin:"backend"`
	Baud    kin.Var[int32]     `kin:"baud" default:"9600"`
	last    *Chardev
	queue   []string
}

var attach = kin.NewMethod[UART, *Chardev, bool]("attach")

func (u *UART) attach(_ context.Context, c *Chardev) (bool, error) {
	u.last = c
	return true, u.Backend.Set(c)
}

var (
	chardevClass = kin.Define[Chardev]("chardev", nil)
	uartClass    = kin.Define("uart", func(c *kin.Def[UART]) {
		kin.Implement(c, attach, (*UART).attach)
	})
)

// newTree returns a root and a UART, which has a backend.
func newTree(ctx context.Context) (*kin.Object, *UART) {
	root, console, uart := kin.NewRoot(), kin.New[Chardev](), kin.New[UART]()
	uart.queue = []string{"Hello"}
	for _, err := range []error{
		kin.Add(ctx, root, "console", console),
		uart.Backend.Set(console),
		kin.Add(ctx, root, "serial", uart),
	} {
		if err != nil {
			log.Fatal(err)
		}
	}
	return root, uart
}

// The field last is nil, and still shows its class.
func ExampleDescribeFields() {
	ctx := context.Background()
	root, uart := newTree(ctx)
	defer kin.Close(ctx, root)

	fmt.Print(inspect.DescribeFields(uart))
	// Output:
	// <uart: /serial>:
	// in uart:
	//     Backend (chardev*): <chardev: /console>
	//     Baud (int32): 9600
	//     last (chardev*): nil
	//     queue ([]string): ["Hello"]
	// in object:
	//     isa (Class): uart
}

func ExampleDescribeOwnMethods() {
	fmt.Print(inspect.DescribeOwnMethods(uartClass))
	// Output:
	// <class uart>:
	// in uart:
	//     Properties:
	//         @property chardev* backend; (T@"chardev",&,V_Backend)
	//         @property int32 baud; (Ti,V_Baud)
	//     Instance Methods:
	//         - (bool) attach:(chardev*)arg1; (inspect_test.(*UART).attach at example_test.go:26)
	// (object ...)
}

func ExampleDescribeMethods() {
	for line := range strings.Lines(inspect.DescribeMethods(uartClass)) {
		declaration, _, _ := strings.Cut(strings.TrimRight(line, "\n"), ";")
		fmt.Println(declaration)
	}
	// Output:
	// <class uart>:
	// in uart:
	//     Properties:
	//         @property chardev* backend
	//         @property int32 baud
	//     Instance Methods:
	//         - (bool) attach:(chardev*)arg1
	// in object:
	//     Properties:
	//         @property string type
}

func ExampleFields() {
	for _, f := range inspect.Fields(uartClass) {
		if f.Name == "last" {
			fmt.Println(f.Class.Name(), f.Type, f.Encoding)
		}
	}
	// Output: uart *inspect_test.Chardev @"chardev"
}

func ExamplePropertyEncoding() {
	backend, err := uartClass.Property("backend")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(inspect.PropertyEncoding(backend))
	// Output: T@"chardev",&,V_Backend
}

// Every method has an extended encoding, whether or not an interface has it.
func ExampleMethodEncoding() {
	m := inspect.MethodEncoding(attach)
	fmt.Println(m.Decl("attach:"))

	m, _ = m.WithOffsets(objctype.I386)
	fmt.Println(m)
	fmt.Println(m.Plain())
	// Output:
	// (_Bool)attach:(chardev *)arg1
	// B12@0:4@"chardev"8
	// B12@0:4@8
}

func ExampleTreeGraph() {
	ctx := context.Background()
	root, _ := newTree(ctx)
	defer kin.Close(ctx, root)

	fmt.Print(inspect.TreeGraph(root).Mermaid())
	// Output:
	// flowchart LR
	// 	classDef abstract stroke-dasharray: 4
	// 	n0["/<br>container"]
	// 	n1["console<br>chardev"]
	// 	n2["serial<br>uart"]
	// 	n0 --- n1
	// 	n0 --- n2
	// 	n2 -.->|"backend"| n1
}

func ExampleCountInstances() {
	before := inspect.CountInstances()
	for range 3 {
		defer kin.New[UART]().Release()
	}
	for _, grown := range inspect.CountInstances().Since(before) {
		fmt.Println(grown.Class, grown.Instances)
	}
	// Output: uart 3
}

func ExampleABI_Check() {
	class, err := kin.Subclass(uartClass, "usb-uart", func(c *kin.Def[UART]) {})
	if err != nil {
		log.Fatal(err)
	}
	defer class.Dispose()
	released := inspect.SnapshotABI(kin.Classes())

	class.RemoveProperty("baud")
	for _, b := range released.Check(inspect.SnapshotABI(kin.Classes())) {
		fmt.Println(b)
	}
	// Output: usb-uart: property "baud" was removed
}
