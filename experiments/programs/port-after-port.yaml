description: "The paper's Fig. 9a: under two-way ib_write_bw, a host loses port after port, and gets them back."
# As in arXiv 2605.04333, the hosts share a leaf and use four queue pairs. Both ways together, a port carries 8 Mb/s.
# It needs perftest, libibverbs-dev and a C compiler.
engine: mininet
topology: eight-plane
traffic:
  - name: perftest
    pattern: program
    server_first: true
    command:
      h2: ib_write_bw --bidirectional --qp 4 --size 32768 --tx-depth 16 --duration 28
      h1: ib_write_bw --bidirectional --qp 4 --size 32768 --tx-depth 16 --duration 28 h2
faults:
  - {name: first, step: 1, at: 3s, for: 21s, link: [h1, p1l1], do: down}
  - {name: second, step: 1, at: 6s, for: 15s, link: [h1, p2l1], do: down}
  - {name: third, step: 1, at: 9s, for: 9s, link: [h1, p3l1], do: down}
  - {name: fourth, step: 1, at: 12s, for: 3s, link: [h1, p4l1], do: down}
expect:
  faults.first.goodput_before_bps: {min: 54Mbps}
  faults.fourth.goodput_during_bps: {min: 27Mbps, max: 33Mbps}
  faults.first.goodput_regained: {min: 80%}
  faults.*.reused_after_s: {max: 1s}
  table_writes_after_boot: 0
