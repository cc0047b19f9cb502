description: >-
  The same writes over one RoCE QP each.
engine: sim
timeout: 100ms
topology: {planes: 1, leaves: 4, spines: 4, hosts_per_leaf: 4, link_rate: 400Gbps, link_delay: 714ns, nic_latency: 1.82us}
transport: {name: roce, params: {pfc: true}}
traffic:
  - {from: h1, to: h9, size: 32MiB}
  - {from: h2, to: h10, size: 32MiB}
  - {from: h3, to: h11, size: 32MiB}
  - {from: h4, to: h12, size: 32MiB}
  - {from: h5, to: h13, size: 32MiB}
  - {from: h6, to: h14, size: 32MiB}
  - {from: h7, to: h15, size: 32MiB}
  - {from: h8, to: h16, size: 32MiB}
sweep:
  transport.params:
    - {qps: 1, pfc: true, dcqcn: true}
    - {qps: 1, pfc: true, dcqcn: {gain: 1/256}}
    - {qps: 1, pfc: true, dcqcn: paper}
    - {qps: 1, pfc: true, dcqcn: true, tx_window: 640KiB}
