// Package kin is a runtime object model for programs that are assembled from
// components at run time. Write a struct, and it can be created by name,
// configured, placed in a tree, started, observed and replaced.
//
//	type Logfile struct {
//		kin.Object                     // the first field is the parent class
//		Path   string              `kin:"path,required" doc:"file to append to"`
//		Level  kin.Var[slog.Level] `kin:"level" default:"info"`
//		Mirror kin.Link[io.Writer] `kin:"mirror"`
//	}
//
//	kin.Define("logfile", func(c *kin.Def[Logfile]) {
//		c.UserCreatable()
//		c.OnRealize((*Logfile).open)
//	})
//
// # Classes
//
// [Define] makes a [Class] of a struct, and a [Def] gives it hooks, methods and
// interfaces. [Subclass] and [Extend] do so at run time. There is one registry
// of classes in a process, and each belongs to a [Module]. [New] and
// [NewByName] make objects; [*Object] is the untyped handle, and [As] and [Is]
// are the casts.
//
// # Methods
//
// A [Method] is declared once, implemented with [Implement], and sent with
// [Method.Send] or by name with [Call]. [Method.Wrap] intercepts it for a class
// or one object. A message that finds no method is forwarded ([Def.OnForward]).
//
// # Properties
//
// A tagged field is a [Property]. A plain one is configuration: it belongs to
// the object's creator until realize begins and is read-only ever after, so it
// needs no lock. A [Var], [Link], [Links], [Child] or [Children] is live, and a
// [Signal] is a pulse. [Get], [Set] and [Visit] reach them by name, and
// [Observe] and [Watch] follow them.
//
// # Trees and the life cycle
//
// A tree starts with [NewRoot] and ends with [Close]. [Add] and [Remove] change
// it, and a [Change] makes many edits or none. Every object lives the same life:
//
//  1. New gives it its defaults, and runs its init and post-init hooks.
//  2. Its creator sets its properties.
//  3. It is realized, after its children and link targets. Its hooks register
//     clean-ups with [Defer] and goroutines with [Go].
//  4. The change commits: others can see it, and its goroutines start.
//  5. It is removed and unrealized, before its children and link targets.
//  6. It drains. Once its users and goroutines are done it makes its last flush
//     ([Def.OnDrained]), and then its clean-ups and finalize hooks run.
//
// Reference counts decide when that last step happens; the collector frees the
// memory. A parent owns its children and [Link.Use] holds a target for one call,
// so ordinary code never counts. Lookups return borrowed handles, which are safe
// to keep but may be finalized at any time; [TryRetain] and [Weak] give owned ones.
// [Share] keeps a value across replacements, and [HealthOf] tells how an object fares.
// Fields that are tagged state ([StateField]) pass to a successor, and [SaveState]
// and [LoadState] write and restore them.
//
// # Concurrency and errors
//
// Everything is safe for concurrent use unless it says otherwise. Kin holds no
// lock while hooks, observers and setters run, so they may call it freely. A
// change that meets another returns [ErrBusy] and never waits.
// Mistakes in code panic. Mistakes in input are errors that match the Err
// variables, and are an [*Error] where they concern an object.
package kin
