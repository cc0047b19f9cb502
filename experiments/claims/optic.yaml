description: >-
  A model of 4,096 GPUs with 4 x 200G, which train for 5 minutes. For one of them, a leaf's optic flaps its four
  links, which lead to four nodes, one after another.
engine: flow
topology:
  planes: 4
  leaves: 128
  spines: 32
  hosts_per_leaf: 32
  link_rate: 200Gbps
  node: {gpus: 4, link_rate: 3600Gbps, latency: 1us, rails: true}
transport: {name: mrc, params: {nic: deployed}}
traffic:
  - {pattern: llm, name: training, model: dense, tp: 4, pp: 16, microbatches: 16}
operations: {for: 5min}
faults:
  - {name: first, at: 120s, for: 54s, link: [h1, p1l1], do: flap, period: 18s}
  - {name: second, at: 122s, for: 54s, link: [h5, p1l1], do: flap, period: 18s}
  - {name: third, at: 124s, for: 54s, link: [h9, p1l1], do: flap, period: 18s}
  - {name: fourth, at: 126s, for: 54s, link: [h13, p1l1], do: flap, period: 18s}
sweep:
  seed: [1]
