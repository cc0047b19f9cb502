description: Seven hosts write to one at 100G, under your controller.
engine: sim
topology: {planes: 1, leaves: 2, spines: 4, hosts_per_leaf: 4, link_rate: 100Gbps}
transport: {name: mrc, cc: "controller.py:Aimd"}
traffic:
  - {pattern: incast, to: h1, size: 2MiB}
