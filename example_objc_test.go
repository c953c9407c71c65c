package kin_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"reflect"
	"slices"
	"strings"

	"github.com/kin/kin"
)

// The examples in this file do what the Objective-C runtime does. See
// docs/mapping.md.

type Account struct {
	kin.Object
	balance int
}

var (
	setBalance = kin.NewMethod[Account, int, kin.Void]("set-balance")
	getBalance = kin.NewMethod[Account, kin.Void, int]("balance")
	className  = kin.NewMethod[Account, kin.Void, string]("class-name")

	accountClass = kin.Define("account", func(c *kin.Def[Account]) {
		kin.Implement(c, setBalance, func(a *Account, _ context.Context, n int) (kin.Void, error) {
			a.balance = n
			return kin.Void{}, nil
		})
		kin.Implement(c, getBalance, func(a *Account, _ context.Context, _ kin.Void) (int, error) { return a.balance, nil })
		kin.Implement(c, className, func(a *Account, _ context.Context, _ kin.Void) (string, error) { return a.Class().Name(), nil })
	})
)

// Key-value observing can be built from a secret subclass and an associated
// value. This shows the parts; programs use a Var and its Observe method.
func Example_objcObserver() {
	ctx := context.Background()
	observers := kin.NewKey[[]func(old, now int)](kin.Assigned)

	observed, err := kin.Subclass(accountClass, "observed-account", func(c *kin.Def[Account]) {
		kin.Override(c, setBalance, func(a *Account, ctx context.Context, now int, next kin.Func[Account, int, kin.Void]) (kin.Void, error) {
			old := a.balance
			out, err := next(a, ctx, now)
			list, _ := observers.Get(a)
			for _, observer := range list {
				observer(old, a.balance)
			}
			return out, err
		})
		// Asked for its class, the object keeps the secret.
		kin.Implement(c, className, func(a *Account, _ context.Context, _ kin.Void) (string, error) {
			return a.Class().Parent().Name(), nil
		})
	})
	if err != nil {
		log.Fatal(err)
	}
	defer observed.Dispose()

	addObserver := func(a *Account, observer func(old, now int)) error {
		list, _ := observers.Get(a) // the struct has no room for them
		observers.Set(a, append(list, observer))
		return kin.SetClass(a, observed)
	}

	mine, yours := kin.New[Account](), kin.New[Account]()
	defer mine.Release()
	defer yours.Release()
	if err := addObserver(mine, func(old, now int) { fmt.Println(old, "->", now) }); err != nil {
		log.Fatal(err)
	}
	setBalance.Send(ctx, mine, 10)
	setBalance.Send(ctx, yours, 99)
	setBalance.Send(ctx, mine, 25)
	fmt.Println(className.Send(ctx, mine, kin.Void{}))
	// Output:
	// 0 -> 10
	// 10 -> 25
	// account <nil>
}

// Any property can be observed by name, and the calls come in order.
func Example_objcKeyValueObserving() {
	floppy := kin.New[Floppy]()
	defer floppy.Release()
	cancel, err := kin.Observe(floppy, "label", func(old, now any) { fmt.Println(old, "->", now) })
	if err != nil {
		log.Fatal(err)
	}
	defer cancel()
	floppy.Label.Set("boot")
	kin.Set(floppy, "label", "backup")
	// Output:
	// floppy -> boot
	// boot -> backup
}

// An Array is the public face of a class cluster.
type Array struct{ kin.Object }

type (
	emptyArray  struct{ Array }
	inlineArray struct{ Array }
)

var (
	arrayWith  = kin.NewMethod[kin.Class, []string, *Array]("array-with")
	arrayItems = kin.NewMethod[Array, kin.Void, []string]("items")

	arrayClass = kin.Define("array", func(c *kin.Def[Array]) {
		c.Abstract()
		c.Require(arrayItems)
		// Only the arguments tell which class to make, and how large.
		kin.Implement(c.Meta(), arrayWith, func(_ *kin.Class, _ context.Context, items []string) (*Array, error) {
			if len(items) == 0 {
				return &kin.New[emptyArray]().Array, nil
			}
			a := kin.NewIndexed[inlineArray, string](len(items))
			copy(kin.Indexed[string](a), items)
			return &a.Array, nil
		})
	})
	_ = kin.Define("empty-array", func(c *kin.Def[emptyArray]) {
		kin.Implement(c, arrayItems, func(*emptyArray, context.Context, kin.Void) ([]string, error) { return nil, nil })
	})
	_ = kin.Define("inline-array", func(c *kin.Def[inlineArray]) {
		kin.Implement(c, arrayItems, func(a *inlineArray, _ context.Context, _ kin.Void) ([]string, error) {
			return slices.Clone(kin.Indexed[string](a)), nil
		})
	})
)

// An array keeps its items in the same allocation as itself.
func Example_objcClassCluster() {
	ctx := context.Background()
	for _, items := range [][]string{nil, {"a", "b", "c"}} {
		array, err := arrayWith.Send(ctx, arrayClass, items)
		if err != nil {
			log.Fatal(err)
		}
		stored, _ := arrayItems.Send(ctx, array, kin.Void{})
		fmt.Println(array.Class().Name(), stored)
		array.Release()
	}
	// Output:
	// empty-array []
	// inline-array [a b c]
}

// Ruby's method_missing is a forward handler that sends one more message.
func Example_objcMethodMissing() {
	ctx := context.Background()
	methodMissing := kin.NewMethod[kin.Object, *kin.Invocation, any]("method-missing")
	old := kin.SetForwardHandler(func(o *kin.Object, ctx context.Context, inv *kin.Invocation) (err error) {
		if !kin.RespondsTo(o, methodMissing.Name()) {
			return kin.ErrNoMethod
		}
		inv.Out, err = methodMissing.Send(ctx, o, inv)
		return err
	})
	defer func() { kin.SetForwardHandler(old) }()

	class, err := kin.Subclass(accountClass, "ruby-account", func(c *kin.Def[Account]) {
		kin.Implement(c, methodMissing, func(_ *Account, _ context.Context, inv *kin.Invocation) (any, error) {
			return fmt.Sprintf("WHERE %s = %v", strings.TrimPrefix(inv.Name, "find-by-"), inv.In), nil
		})
	})
	if err != nil {
		log.Fatal(err)
	}
	defer class.Dispose()
	ruby, _ := class.New()
	defer ruby.Release()
	fmt.Println(kin.Call(ctx, ruby, "find-by-year", 2013))

	plain := kin.New[Account]()
	defer plain.Release()
	_, err = kin.Call(ctx, plain, "balanse", nil)
	fmt.Println(err)
	// Output:
	// WHERE year = 2013 <nil>
	// <account>: class "account" does not understand "balanse" (did you mean "balance"?)
}

// Wrapping one object gives it a hidden subclass, which even Class does not show.
func Example_objcTracing() {
	ctx := context.Background()
	account := kin.New[Account]()
	defer account.Release()

	var unwraps []func()
	for _, m := range kin.Methods(account) {
		unwrap, err := kin.Wrap(account, m.Selector, func(o *kin.Object, ctx context.Context, in any, next kin.Func[kin.Object, any, any]) (any, error) {
			out, err := next(o, ctx, in)
			fmt.Printf("[%s %s %v] = %v\n", o.Class().Name(), m.Name, in, out)
			return out, err
		})
		if err != nil {
			log.Fatal(err)
		}
		unwraps = append(unwraps, unwrap)
	}
	setBalance.Send(ctx, account, 7)
	getBalance.Send(ctx, account, kin.Void{})

	for _, unwrap := range unwraps {
		unwrap()
	}
	setBalance.Send(ctx, account, 8)
	// Output:
	// [account set-balance 7] = {}
	// [account balance {}] = 7
}

// A message goes in one step, in two, or by name.
func Example_objcSending() {
	ctx := context.Background()
	account := kin.New[Account]()
	defer account.Release()

	setBalance.Send(ctx, account, 1)
	implementation := getBalance.Lookup(account)
	fmt.Println(implementation(account, ctx, kin.Void{}))

	kin.Call(ctx, account, "set-balance", 2)
	fmt.Println(kin.Call(ctx, account, "balance", nil))
	fmt.Println(kin.RespondsTo(account, "close"), account.Class().Class().IsMeta())
	// Output:
	// 1 <nil>
	// 2 <nil>
	// false true
}

// A class has three chances at a message that it does not implement.
func Example_objcForwarding() {
	ctx := context.Background()
	account := kin.New[Account]()
	defer account.Release()
	ping := kin.NewMethod[kin.Object, kin.Void, string]("ping")

	container := kin.ClassFor(reflect.TypeFor[kin.Container]())
	class, err := kin.Subclass(container, "account-proxy", func(c *kin.Def[kin.Container]) {
		c.OnResolve(func(c *kin.Class, name string) {
			if name == ping.Name() {
				kin.Extend(c, func(c *kin.Def[kin.Object]) {
					kin.Implement(c, ping, func(*kin.Object, context.Context, kin.Void) (string, error) { return "pong", nil })
				})
			}
		})
		c.OnRedirect(func(_ *kin.Container, name string) *kin.Object {
			if name == getBalance.Name() {
				return &account.Object
			}
			return nil
		})
		c.OnForward(func(_ *kin.Container, ctx context.Context, inv *kin.Invocation) error {
			if n, ok := inv.In.(int); ok {
				inv.In = min(n, 100)
			}
			return inv.Invoke(ctx, account)
		})
	})
	if err != nil {
		log.Fatal(err)
	}
	defer class.Dispose()
	proxy, _ := class.New()
	defer proxy.Release()

	fmt.Println(ping.Send(ctx, proxy, kin.Void{}))
	kin.Call(ctx, proxy, "set-balance", 5000)
	fmt.Println(kin.Call(ctx, proxy, "balance", nil))
	// Output:
	// pong <nil>
	// 100 <nil>
}

// A duplicate of a class can be swizzled without touching the original.
func Example_objcSwizzling() {
	ctx := context.Background()
	twin, err := accountClass.Duplicate("twin-account")
	if err != nil {
		log.Fatal(err)
	}
	account := kin.New[Account]()
	if err := kin.SetClass(account, twin); err != nil {
		log.Fatal(err)
	}

	limit := kin.NewMethod[Account, kin.Void, int]("limit")
	if _, err := kin.Extend(twin, func(c *kin.Def[Account]) {
		kin.Implement(c, limit, func(*Account, context.Context, kin.Void) (int, error) { return 500, nil })
	}); err != nil {
		log.Fatal(err)
	}
	undo, err := getBalance.Exchange(twin, limit)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(getBalance.Send(ctx, account, kin.Void{}))
	undo()
	fmt.Println(getBalance.Send(ctx, account, kin.Void{}))

	fmt.Println(errors.Is(twin.Dispose(), kin.ErrInUse))
	account.Release()
	fmt.Println(twin.Dispose())
	// Output:
	// 500 <nil>
	// 0 <nil>
	// true
	// <nil>
}
