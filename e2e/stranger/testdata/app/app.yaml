kin: 1
objects:
  desk: {type: desk, greeter: {type: greeter}}
