# Drawn from your id. The check draws it again, so a change here does not count.
engine: sim
seed: 7276
topology: {planes: 1, leaves: 2, spines: 4, hosts_per_leaf: 4, link_rate: 100G, queue_limit: 224KiB}
traffic:
- {from: h1, to: h8, size: 2752KiB}
- {from: h2, to: h5, size: 2752KiB}
- {from: h3, to: h7, size: 2752KiB}
faults:
- link: [p1l1, p1s2]
  do: slow
  rate: 19G
