description: >-
  Two hosts on different leaves stream to each other over 1 MRC QP each way, on 8 x 100G (Cluster B) with 2 spines a
  plane. Of the 16 paths, one a plane is active. EV-B is denied for the first second, so that EV-A starts as the
  active one. From 51 s, EV-A drops 20% of packets. Time: 1 s of the paper's 180 s is 20 us, and so is the remap
  delay. Rates and the two hosts are the paper's.
engine: sim
timeout: 100ms
topology: {planes: 8, leaves: 2, spines: 2, hosts_per_leaf: 2, link_rate: 100Gbps, link_delay: 714ns}
traffic:
  - {name: out, from: h1, to: h3, duration: 3600us}
  - {name: back, from: h3, to: h1, duration: 3600us}
faults:
  - {name: start, for: 20us, path: [p1l1, p1s2, p1l2], do: deny}
  - {name: drop, at: 1020us, path: [p1l1, p1s1, p1l2], one_way: true, do: loss, fraction: 20%}
sweep:
  transport.params: [{nic: deployed, remap_delay: 20us, evs: 8}]
