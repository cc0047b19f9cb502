description: One write at 8 x 100G, over 256 paths.
engine: sim
topology: {planes: 8, leaves: 2, spines: 32, hosts_per_leaf: 8, link_rate: 100Gbps}
traffic:
  - {pattern: write, from: h1, to: h9, size: 64MiB}
expect:
  flows.*.goodput_bps: {min: 744Gbps}    # 93% of 800 Gb/s
  flows.*.paths_used: 256
