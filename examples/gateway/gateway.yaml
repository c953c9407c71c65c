kin: 1
objects:
  public: {type: http-listener, addr: "127.0.0.1:8080", handler: /objects/router}
  limit: {type: rate-limiter, rate: 100}
  router:
    type: router
    routes:
      - id: api
        prefix: /api/
        filters: [/objects/limit]
        handler: {type: reverse-proxy, upstreams: ["http://127.0.0.1:9001"]}
      - id: hello
        prefix: /
        handler: {type: respond, status: 200, body: hello}
  backend: # stands in for a server of your own
    type: http-listener
    addr: "127.0.0.1:9001"
    handler: {type: respond, content-type: application/json, body: '{"from": "backend"}'}
