description: >-
  The all-to-all and its losses over 1 and 16 RoCE QPs a pair, on one plane of 400G: 64 hosts, and 1 to 16 MiB.
engine: sim
timeout: 1s
topology: {planes: 1, leaves: 8, spines: 8, hosts_per_leaf: 8, link_rate: 400Gbps, link_delay: 714ns, nic_latency: 1.82us}
transport: {name: roce, params: {pfc: true}}
traffic:
  - {pattern: alltoall, size: 1MiB}
sweep:
  transport.params: [{qps: 1, pfc: true}, {qps: 16, pfc: true}]    # `mrclab claims` puts roce-tuning's winners here
  traffic.0.size: [1MiB, 4MiB, 16MiB]
  faults:
    - []
    - [{name: loss-0_1, link: hosts, one_way: true, do: loss, fraction: 0.1%}]
    - [{name: loss-1, link: hosts, one_way: true, do: loss, fraction: 1%}]
