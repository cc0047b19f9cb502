description: >-
  The ring all-reduce and its losses over 1 and 16 RoCE QPs, on one plane of 400G: 8 hosts, and 1/8 of 4 to 64 MiB.
engine: sim
timeout: 1s
topology: {planes: 1, leaves: 2, spines: 4, hosts_per_leaf: 4, link_rate: 400Gbps, link_delay: 714ns, nic_latency: 1.82us}
transport: {name: roce, params: {pfc: true}}
traffic:
  - pattern: allreduce
    size: 512KiB
    hosts: [h1, h5, h2, h6, h3, h7, h4, h8]
sweep:
  transport.params: [{qps: 1, pfc: true}, {qps: 16, pfc: true}]    # `mrclab claims` puts roce-tuning's winners here
  traffic.0.size: [512KiB, 2MiB, 8MiB]
  faults:
    - []
    - [{name: loss-0_1, link: hosts, one_way: true, do: loss, fraction: 0.1%}]
    - [{name: loss-1, link: hosts, one_way: true, do: loss, fraction: 1%}]
