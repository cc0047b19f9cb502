description: >-
  Two MRC flows share two paths in one 100G plane of Cluster B. The second starts at 65 s, and is held to EV-A by
  denying its other path. Time: 1 s of the paper's 100 s is 40 us. Rates and the four hosts are the paper's.
engine: sim
timeout: 100ms
topology: {planes: 1, leaves: 3, spines: 2, hosts_per_leaf: 2, link_rate: 100Gbps, link_delay: 714ns}
traffic:
  - {name: first, from: h1, to: h5, duration: 4000us}
  - {name: second, from: h3, to: h6, at: 2600us, duration: 1400us}
faults:
  - {name: force, link: [p1l2, p1s2], do: deny}
sweep:
  transport.params: [{nic: deployed}]
