description: >-
  Two hosts on different leaves stream to each other over 4 MRC QPs each way, on 8 x 100G (Cluster B) with 16 spines
  a plane. One spine is off from 100 s to 200 s, times of our choosing. Time: 1 s of the paper's 300 s is 16 us, and
  so is the remap delay. Rates and the two hosts are the paper's.
engine: sim
timeout: 100ms
topology: {planes: 8, leaves: 2, spines: 16, hosts_per_leaf: 2, link_rate: 100Gbps, link_delay: 714ns}
traffic:
  - {name: out, from: h1, to: h3, duration: 4800us, connections: 4}
  - {name: back, from: h3, to: h1, duration: 4800us, connections: 4}
faults:
  - {name: spine, at: 1600us, for: 1600us, switch: p1s1, do: reboot}
sweep:
  transport.params: [{nic: deployed, remap_delay: 16us}]
