description: >-
  Eight hosts each stream to another for 400 us over MetaRoCE, on 1, 4 and 8 planes of 100G.
engine: sim
timeout: 100ms
topology: {planes: 1, leaves: 2, spines: 4, hosts_per_leaf: 4, link_rate: 100Gbps}
transport: metaroce
traffic:
  - {pattern: permutation, duration: 400us}
sweep:
  topology.planes: [1, 4, 8]
