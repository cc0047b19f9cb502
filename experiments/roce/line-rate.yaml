description: One RoCE QP on one 800G plane, with nothing in its way.
engine: sim
topology: {planes: 1, leaves: 2, spines: 8, hosts_per_leaf: 8, link_rate: 800Gbps}
transport: roce
traffic:
  - {pattern: write, from: h1, to: h9, size: 64MiB}
expect:
  flows.*.goodput_bps: {min: 720Gbps}    # 90% of 800 Gb/s
  flows.*.retransmits: 0
