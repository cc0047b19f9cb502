description: Seven hosts write to one at 4 x 100G, through your P4. Nothing is broken.
engine: sim
topology: {planes: 4, leaves: 2, spines: 4, hosts_per_leaf: 4, link_rate: 100Gbps}
p4: p4/mrc.p4
traffic:
  - {pattern: incast, to: h1, size: 2MiB}
capture: [[h1, p1l1]]
