kin: 1
objects:
  a:
    type: vault
    mode: 400
    extra:
      '':
        '#':
          z: 1
        'a: b':
          - 1
      ? kkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkk
      : r:
          - 1
      nested:
        - - 1
          - - 2
        - []
        - {}
        - p:
            q:
              - null
      texts:
        - 'a #b'
        - '#c'
        - 'd:'
        - 'e: [f]'
        - '{g}'
        - '*h'
        - '&i'
        - "two\n\nlines"
        - ''
        - ' j'
        - '- k'
        - '-'
        - '?'
        - l#m
        - n[0]
        - it's
      ? xkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkk
      : - - 1
      ? ykkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkk
      : 1
    key: {$env: VAULT_KEY}
    inner:
      - id: b
        mode: 1023
      - id: c
