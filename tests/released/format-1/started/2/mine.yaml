# Drawn from your id. The check draws it again, so a change here does not count.
engine: sim
topology: {planes: 6, leaves: 3, spines: 3, hosts_per_leaf: 2, link_rate: 100G}
traffic:
- {from: h5, to: h2, size: 2432KiB}
faults:
- at: 10us
  link: [p4s1, p4l1]
  do: down
