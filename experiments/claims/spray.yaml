description: >-
  On one plane of 400G (Cluster D), the hosts of two racks each write to one in the other two over one MRC QP, as in
  the paper's appendix. A core four times as fast shows what the real one costs. Size: 8 MiB each, for streams of
  over a minute. Rates and the 16 hosts are the paper's.
engine: sim
timeout: 100ms
topology: {planes: 1, leaves: 4, spines: 4, hosts_per_leaf: 4, link_rate: 400Gbps, link_delay: 714ns}
transport: {name: mrc, params: {nic: deployed}}
traffic:
  - {from: h1, to: h9, size: 8MiB}
  - {from: h2, to: h10, size: 8MiB}
  - {from: h3, to: h11, size: 8MiB}
  - {from: h4, to: h12, size: 8MiB}
  - {from: h5, to: h13, size: 8MiB}
  - {from: h6, to: h14, size: 8MiB}
  - {from: h7, to: h15, size: 8MiB}
  - {from: h8, to: h16, size: 8MiB}
sweep:
  topology.uplink_rate: [400Gbps, 1600Gbps]
  seed: [1]
