// Package device gives [kin.Device] and [kin.Bus] the behaviour that an emulator
// needs, after QEMU's qdev.
//
// A device is on the bus that its ParentBus link leads to. Its class says with
// [Fits] which class of bus that must be. The bus takes part through [OnPlug],
// where it may refuse the device or give it addresses in a [Space], and through
// [OnUnplugRequest], where it may ask the guest first. A device that has a bus
// among its descendants is a bridge.
//
// [Plug] and [RequestUnplug] are QMP's device_add and device_del. [Reset] takes a
// subtree, and the devices on its buses, through the phases of [OnReset].
//
// A bus is asked however a device arrives: by Plug, by [kin.Add], in a document
// or embedded in a board.
package device
