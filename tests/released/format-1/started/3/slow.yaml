description: Two writes, and one of the four uplinks runs at a quarter of its rate. There is still room for both.
engine: sim
topology: {planes: 1, leaves: 2, spines: 4, hosts_per_leaf: 4, link_rate: 100Gbps, queue_limit: 256KiB}
transport: {name: mrc, policy: "policies.py:RoundRobin"}
traffic:
  - {from: h1, to: h5, size: 4MiB}
  - {from: h2, to: h6, size: 4MiB}
faults:
  - {link: [p1l1, p1s1], do: slow, rate: 25Gbps}
