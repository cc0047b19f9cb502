description: >-
  Chooses RoCE's settings for Figs. 16 and 17, for each collective and number of QPs, on a smaller case: 16 hosts on
  one plane of 400G, 16MiB, and no loss.
engine: sim
timeout: 100ms
topology: {planes: 1, leaves: 4, spines: 4, hosts_per_leaf: 4, link_rate: 400Gbps, link_delay: 714ns, nic_latency: 1.82us}
transport: {name: roce, params: {pfc: true}}
traffic:
  - {pattern: alltoall, size: 16MiB}
sweep:
  traffic:
    - - pattern: allreduce
        size: 16MiB
        hosts: [h1, h5, h9, h13, h2, h6, h10, h14, h3, h7, h11, h15, h4, h8, h12, h16]
    - [{pattern: alltoall, size: 16MiB}]
  transport.params:
    - {qps: 1, pfc: true, dcqcn: true}
    - {qps: 1, pfc: true, dcqcn: {gain: 1/256}}
    - {qps: 1, pfc: true, dcqcn: paper}
    - {qps: 1, pfc: true, dcqcn: true, tx_window: 640KiB}
    - {qps: 16, pfc: true, dcqcn: true}
    - {qps: 16, pfc: true, dcqcn: {gain: 1/256}}
    - {qps: 16, pfc: true, dcqcn: paper}
    - {qps: 16, pfc: true, dcqcn: true, tx_window: 40KiB}
