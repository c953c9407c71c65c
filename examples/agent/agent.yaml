kin: 1
objects:
  # Port 0 picks a free port. Clients of statsd expect 8125.
  udp: {type: statsd-input, network: udp, addr: "127.0.0.1:0", out: totals}
  tcp: {type: statsd-input, network: tcp, addr: "127.0.0.1:0", out: totals}
  log: {type: tail-input, path: app.log, bookmark: app.pos, out: totals}
  totals: {type: aggregator, every: 2s, out: [file]}
  file: {type: file-output, path: metrics.jsonl}
  # To send them to a server too, add this, and add "web" to the outs of totals.
  # web: {type: http-output, url: "http://127.0.0.1:9000/metrics"}
