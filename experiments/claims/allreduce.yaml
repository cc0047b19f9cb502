description: >-
  A ring all-reduce over one MRC QP of 16 paths (the paper has 256), on 4 x 100G (Cluster C), with every hop
  crossing a spine. Each NIC drops 0, 0.1% or 1% of incoming packets. Hosts: 8, for 64. Size: 1/8 of 4 to 256 MiB,
  so that each step moves as much as it would on 64 hosts. The paper goes on to 16 GB. Rates and times are not
  scaled.
engine: sim
timeout: 1s
topology: {planes: 4, leaves: 2, spines: 4, hosts_per_leaf: 4, link_rate: 100Gbps, link_delay: 714ns}
transport: {name: mrc, params: {nic: deployed}}
traffic:
  - pattern: allreduce
    size: 512KiB
    hosts: [h1, h5, h2, h6, h3, h7, h4, h8]
sweep:
  traffic.0.size: [512KiB, 2MiB, 8MiB, 32MiB]
  faults:
    - []
    - [{name: loss-0_1, link: hosts, one_way: true, do: loss, fraction: 0.1%}]
    - [{name: loss-1, link: hosts, one_way: true, do: loss, fraction: 1%}]
