kin: 1
modules:
  pirate: modules/pirate.wasm
objects:
  desk: {type: desk, greeter: {type: pirate, word: ahoy}}
