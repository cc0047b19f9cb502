description: The same job. A spine stops in its third step.
engine: sim
topology: {planes: 2, leaves: 4, spines: 2, hosts_per_leaf: 1, link_rate: 100Gbps}
traffic:
  - {name: training, pattern: program, command: python train.py}
faults:
  - {name: spine, step: 3, switch: p1s1, do: down}
capture: [[h1, p1l1], [h1, p2l1]]
