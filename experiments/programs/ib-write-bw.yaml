description: Unmodified ib_write_bw rides through a failed uplink. It needs perftest, libibverbs-dev and a C compiler.
engine: mininet
topology: default
traffic:
  - name: perftest
    pattern: program
    server_first: true
    command:
      h3: ib_write_bw --iters 600
      h1: ib_write_bw --iters 600 h3
faults:
  - {name: uplink, step: 1, at: 2s, for: 3s, link: [p1l1, p1s1], do: down}
expect:
  traffic.perftest.goodput_bps: {min: 32Mbps}
  faults.uplink.packets_hit: {min: 1}
  faults.uplink.goodput_kept: {min: 80%}
  table_writes_after_boot: 0
