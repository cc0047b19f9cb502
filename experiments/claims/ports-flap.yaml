description: >-
  Two hosts on one leaf stream to each other over 4 MRC QPs each way, on 8 x 100G (Cluster B) with 16 spines a
  plane. Four of one host's links are down from 5 s to 17 s. Time: 1 s of the paper's 25 s is 50 us, and so is the
  remap delay. Rates and the two hosts are the paper's.
engine: sim
timeout: 100ms
topology: {planes: 8, leaves: 2, spines: 16, hosts_per_leaf: 2, link_rate: 100Gbps, link_delay: 714ns}
traffic:
  - {name: out, from: h1, to: h2, duration: 1250us, connections: 4}
  - {name: back, from: h2, to: h1, duration: 1250us, connections: 4}
faults:
  - {name: port-1, at: 250us, for: 600us, link: [h1, p1l1], do: down}
  - {name: port-2, at: 250us, for: 600us, link: [h1, p2l1], do: down}
  - {name: port-3, at: 250us, for: 600us, link: [h1, p3l1], do: down}
  - {name: port-4, at: 250us, for: 600us, link: [h1, p4l1], do: down}
sweep:
  transport.params: [{nic: deployed, remap_delay: 50us}, {nic: ideal}]
