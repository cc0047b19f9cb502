description: Eight hosts each stream to another for 200 us over MetaRoCE, on 1, 4 and 8 planes of 100G.
engine: sim
timeout: 20ms
topology: {planes: 1, leaves: 2, spines: 4, hosts_per_leaf: 4, link_rate: 100Gbps}
transport: metaroce
traffic:
  - {pattern: permutation, duration: 200us}
sweep:
  topology.planes: [1, 4, 8]
  seed: [1, 2, 3]
