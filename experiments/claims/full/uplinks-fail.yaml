description: >-
  Two hosts on different leaves stream to each other over 4 MRC QPs each way, on 8 x 100G (Cluster B) with 16 spines
  a plane. From 15 s, twenty uplinks of the first host's leaves fail, 1 s apart, taking the planes in turn. Time: 1
  s of the paper's 50 s is 100 us, and so is the remap delay. Rates and the two hosts are the paper's.
engine: sim
timeout: 100ms
topology: {planes: 8, leaves: 2, spines: 16, hosts_per_leaf: 2, link_rate: 100Gbps, link_delay: 714ns}
traffic:
  - {name: out, from: h1, to: h3, duration: 5000us, connections: 4}
  - {name: back, from: h3, to: h1, duration: 5000us, connections: 4}
faults:
  - {name: uplink-1, at: 1500us, link: [p1l1, p1s1], do: down}
  - {name: uplink-2, at: 1600us, link: [p2l1, p2s1], do: down}
  - {name: uplink-3, at: 1700us, link: [p3l1, p3s1], do: down}
  - {name: uplink-4, at: 1800us, link: [p4l1, p4s1], do: down}
  - {name: uplink-5, at: 1900us, link: [p5l1, p5s1], do: down}
  - {name: uplink-6, at: 2000us, link: [p6l1, p6s1], do: down}
  - {name: uplink-7, at: 2100us, link: [p7l1, p7s1], do: down}
  - {name: uplink-8, at: 2200us, link: [p8l1, p8s1], do: down}
  - {name: uplink-9, at: 2300us, link: [p1l1, p1s2], do: down}
  - {name: uplink-10, at: 2400us, link: [p2l1, p2s2], do: down}
  - {name: uplink-11, at: 2500us, link: [p3l1, p3s2], do: down}
  - {name: uplink-12, at: 2600us, link: [p4l1, p4s2], do: down}
  - {name: uplink-13, at: 2700us, link: [p5l1, p5s2], do: down}
  - {name: uplink-14, at: 2800us, link: [p6l1, p6s2], do: down}
  - {name: uplink-15, at: 2900us, link: [p7l1, p7s2], do: down}
  - {name: uplink-16, at: 3000us, link: [p8l1, p8s2], do: down}
  - {name: uplink-17, at: 3100us, link: [p1l1, p1s3], do: down}
  - {name: uplink-18, at: 3200us, link: [p2l1, p2s3], do: down}
  - {name: uplink-19, at: 3300us, link: [p3l1, p3s3], do: down}
  - {name: uplink-20, at: 3400us, link: [p4l1, p4s3], do: down}
sweep:
  transport.params: [{nic: deployed, remap_delay: 100us}]
