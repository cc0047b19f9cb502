description: Four hosts train a model with your all-reduce.
engine: sim
topology: {planes: 2, leaves: 4, spines: 2, hosts_per_leaf: 1, link_rate: 100Gbps}
traffic:
  - {name: training, pattern: program, command: python train.py}
