description: Four hosts on one leaf write to four on the other, over four spines. There is room for all.
engine: sim
seed: 2
topology: {planes: 1, leaves: 2, spines: 4, hosts_per_leaf: 4, link_rate: 100Gbps}
transport: {name: mrc, policy: "policies.py:RoundRobin"}
traffic:
  - {from: h1, to: h5, size: 2MiB}
  - {from: h2, to: h6, size: 2MiB}
  - {from: h3, to: h7, size: 2MiB}
  - {from: h4, to: h8, size: 2MiB}
