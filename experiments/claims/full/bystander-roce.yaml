description: >-
  On one plane of 400G (Cluster D), a host streams to the neighbour of the target of a 7-to-1 incast, which starts
  at 10 s. Each has one RoCE QP, with PFC and DCQCN. Time: 1 s of the paper's 80 s is 50 us. Rates and the 16 hosts
  are the paper's.
engine: sim
timeout: 100ms
topology: {planes: 1, leaves: 4, spines: 4, hosts_per_leaf: 4, link_rate: 400Gbps, link_delay: 714ns, nic_latency: 1.82us}
transport: {name: roce, params: {pfc: true}}
traffic:
  - {name: bystander, from: h16, to: h2, duration: 4000us}
  - {name: incast, pattern: incast, to: h1, from: [h5, h6, h7, h9, h10, h11, h13], at: 500us, duration: 3500us}
sweep:
  transport.params:
    - {qps: 1, pfc: true, dcqcn: true}
    - {qps: 1, pfc: true, dcqcn: {gain: 1/256}}
    - {qps: 1, pfc: true, dcqcn: paper}
    - {qps: 1, pfc: true, dcqcn: true, tx_window: 640KiB}
  seed: [1, 2, 3]
