description: >-
  Two hosts on different leaves stream to each other over 4 MRC QPs each way, on 8 x 100G (Cluster B) with 16 spines
  a plane. Eight uplinks of one leaf are down from 30 s to 60 s: longer than the paper's few seconds, so that the
  rate can settle. Time: 1 s of the paper's 90 s is 10 us, and so is the remap delay. Rates and the two hosts are
  the paper's.
engine: sim
timeout: 100ms
topology: {planes: 8, leaves: 2, spines: 16, hosts_per_leaf: 2, link_rate: 100Gbps, link_delay: 714ns}
traffic:
  - {name: out, from: h1, to: h3, duration: 900us, connections: 4}
  - {name: back, from: h3, to: h1, duration: 900us, connections: 4}
faults:
  - {name: uplink-1, at: 300us, for: 300us, link: [p1l1, p1s1], do: down}
  - {name: uplink-2, at: 300us, for: 300us, link: [p1l1, p1s2], do: down}
  - {name: uplink-3, at: 300us, for: 300us, link: [p1l1, p1s3], do: down}
  - {name: uplink-4, at: 300us, for: 300us, link: [p1l1, p1s4], do: down}
  - {name: uplink-5, at: 300us, for: 300us, link: [p1l1, p1s5], do: down}
  - {name: uplink-6, at: 300us, for: 300us, link: [p1l1, p1s6], do: down}
  - {name: uplink-7, at: 300us, for: 300us, link: [p1l1, p1s7], do: down}
  - {name: uplink-8, at: 300us, for: 300us, link: [p1l1, p1s8], do: down}
sweep:
  transport.params: [{nic: deployed, remap_delay: 10us}]
