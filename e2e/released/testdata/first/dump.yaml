kin: 1
modules:
  shout:
    file: /tmp/gateway/shout.wasm
    memory: 128M
    timeout: 20s
objects:
  public:
    type: http-listener
    addr: 127.0.0.1:0
    handler: /objects/router
    max-body: 62500K
  status:
    type: http-listener
    addr: 127.0.0.1:0
    handler:
      type: respond
      status: 203
      body: '{"up": true}'
      content-type: application/json
    max-body: 1K
  limit:
    type: rate-limiter
    rate: {$env: RATE}
    burst: 10
  loud:
    type: shout
    suffix: '!'
  router:
    type: router
    routes:
      - id: api
        prefix: /api/
        strip-prefix: true
        filters:
          - /objects/limit
          - id: own
            type: rate-limiter
            rate: 9223372036854775807
        handler:
          type: reverse-proxy
          upstreams:
            - http://127.0.0.1:9001
            - http://[::1]:9002/v1
          timeout: 1m30.5s
      - id: files
        prefix: /files/
        filters: []
        handler:
          type: static-files
          root: .
          browse: true
      - id: version
        prefix: /version
        handler:
          type: respond
          body: "1.10"
      - id: no
        prefix: /no
        handler:
          type: respond
          body: no
      - id: 'null'
        prefix: /null
        handler:
          type: respond
          body: 'null'
      - id: motto
        prefix: /motto
        handler:
          type: respond
          body: {$file: /tmp/gateway/motto.txt}
      - id: hello
        prefix: /
        filters:
          - /objects/loud
        handler:
          type: respond
          body: "héllo, \"wörld\" # no comment\n  ${HOME}\t$env: 007\n"
