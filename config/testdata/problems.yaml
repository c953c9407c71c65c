kin: 1
objetcs: {} ### 1 unknown key "objetcs" (did you mean "objects"?)
objects:
  fine: {type: part, peer: {}}
  fine: {type: part} ### 3 /objects: duplicate key "fine" (first given on line 4)
  also: {type: part, peer: {}}
  box: {type: box} ### 3 /objects/box: width: a value is required
  a/b: {type: part} ### 3 /objects: "a/b" cannot be a name
  link: /objects/fine ### 9 /objects/link: expected a mapping with a type, got a single value
  untyped: {} ### 3 /objects/untyped: type: a value is required (choose from
  misspelt: {type: prat} ### 20 /objects/misspelt: type: unknown class "prat" (did you mean "part"?)
  closed: {type: hidden} ### 18 /objects/closed: type: class "hidden" is not user-creatable
  abstract: {type: device} ### 20 /objects/abstract: type: class "device" is abstract
  values:
    type: part
    lable: x ### 5 /objects/values: class "part" has no key of this name (did you mean "label"?)
    label: [x] ### 12 /objects/values: label: expected a string, got a list
    level: 10 ### 12 /objects/values: level: 10 is out of range: expected 0 to 9
    size: 1,5M ### 11 /objects/values: size: expected a size
    count: 1 ### 5 /objects/values: count: property is read-only
    notes: a=b ### 12 /objects/values: notes: expected a map, got a string
    token: {$env: KIN_TEST_UNSET} ### 12 /objects/values: token: environment variable KIN_TEST_UNSET is not set
    mode: {$file: missing} ### 11 /objects/values: mode: cannot read missing:
    accounts:
      - {usr: x} ### 9 /objects/values: accounts[0].user: required member is missing ### 10 /objects/values: accounts[0]: key 1: unknown member (did you mean "user"?)
  links:
    type: part
    any: misspelt/whatever
    peer: /objects/fien ### 11 /objects/links: peer: no object at "/objects/fien" (did you mean "/objects/fine"?)
    base: box ### 11 /objects/links: base: expected a part, but /objects/box is a box
    friend: peer ### 13 /objects/links: friend: path "peer" is ambiguous: it matches /objects/fine/peer, /objects/also/peer
    uses:
      - aslo ### 9 /objects/links: uses: no object at "aslo" (did you mean "also"?)
      - {type: box, width: 1.5} ### 16 /objects/links/uses[0]: type: expected a part, got a box ### 28 /objects/links/uses[0]: width: expected an integer
    parts:
      - fine ### 9 /objects/links: parts: expected a mapping
      - {id: x}
      - {id: x} ### 14 /objects/links: parts: duplicate id "x" (first given on line 37)
  one: {type: part, peer: two}
  two: {type: part, peer: {peer: one}} ### 34 /objects/two/peer: peer: cycle: /objects/one -> /objects/two -> /objects/two/peer -> /objects/one
  loop: {type: part, peer: loop/peer} ### 28 /objects/loop: peer: no object at "loop/peer"
--- ### 1 a second YAML document starts here
kin: 1
