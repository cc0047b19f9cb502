# Drawn from your id. The check draws it again, so a change here does not count.
engine: sim
seed: 4844
topology: {planes: 2, leaves: 2, spines: 4, hosts_per_leaf: 5, link_rate: 100G, queue_limit: 88KiB}
traffic:
- {pattern: incast, to: h1, size: 768KiB}
faults:
- link: [p2l2, p2s4]
  do: down
