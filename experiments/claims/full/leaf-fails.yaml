description: >-
  Two hosts on one leaf stream to each other over 4 MRC QPs each way, on 8 x 100G (Cluster B) with 16 spines a
  plane. Their leaf in one plane is switched off at 50 s, a time of our choosing. Time: 1 s of the paper's 140 s is
  20 us, and so is the remap delay. Rates and the two hosts are the paper's.
engine: sim
timeout: 100ms
topology: {planes: 8, leaves: 2, spines: 16, hosts_per_leaf: 2, link_rate: 100Gbps, link_delay: 714ns}
traffic:
  - {name: out, from: h1, to: h2, duration: 2800us, connections: 4}
  - {name: back, from: h2, to: h1, duration: 2800us, connections: 4}
faults:
  - {name: leaf, at: 1000us, for: 4000us, switch: p1l1, do: reboot}
sweep:
  transport.params: [{nic: deployed, remap_delay: 20us}, {nic: ideal}]
