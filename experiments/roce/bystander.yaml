description: With PFC alone, a 7-to-1 incast pauses the links that a bystander shares with it.
engine: sim
topology: {planes: 1, leaves: 4, spines: 4, hosts_per_leaf: 4, link_rate: 100Gbps}
transport: {name: roce, params: {pfc: true, dcqcn: false}}
traffic:
  - {name: bystander, from: h16, to: h2, duration: 2ms}
  - {pattern: incast, to: h1, from: [h5, h6, h7, h9, h10, h11, h13], duration: 2ms}
expect:
  flows.*.retransmits: 0
  pfc.pauses: {min: 1}
