# Each way to write a value that the first release had.
kin: 1
x-listener: &listener
  type: http-listener
  addr: "127.0.0.1:0"
modules:
  shout: {file: shout.wasm, memory: 128M, timeout: 20s}
objects:
  public:
    <<: *listener
    max-body: 64MB
    handler: router
  status:
    <<: *listener
    max-body: 1K
    handler: {type: respond, status: 0203, content-type: application/json, body: '{"up": true}'}
  limit: {type: rate-limiter, rate: {$env: RATE}, burst: 010}
  loud: {type: shout, suffix: "!"}
  router:
    type: router
    routes:
      - id: api
        prefix: /api/
        strip-prefix: true
        filters: [/objects/limit, {type: rate-limiter, id: own, rate: 9223372036854775807}]
        handler: {type: reverse-proxy, upstreams: ["http://127.0.0.1:9001", "http://[::1]:9002/v1"], timeout: 1m30.5s}
      - id: files
        prefix: /files/
        filters:
        handler: {type: static-files, root: ., browse: true}
      - {id: version, prefix: /version, handler: {type: respond, body: 1.10}}
      - {id: no, prefix: /no, handler: {type: respond, body: no}}
      - {id: "null", prefix: /null, handler: {type: respond, body: "null"}}
      - {id: motto, prefix: /motto, handler: {type: respond, body: {$file: motto.txt}}}
      - id: hello
        prefix: /
        filters: [loud]
        handler:
          type: respond
          body: |
            héllo, "wörld" # no comment
              ${HOME}	$env: 007
