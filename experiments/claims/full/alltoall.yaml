description: >-
  An all-to-all over one MRC QP a pair, on 4 x 100G (Cluster C). Each NIC drops 0, 0.1% or 1% of incoming packets.
  Hosts: the paper's 64. Size: 1 to 16 MiB a host, not scaled; the paper has 4 MB to 16 GB. Rates and times are not
  scaled.
engine: sim
timeout: 1s
topology: {planes: 4, leaves: 8, spines: 8, hosts_per_leaf: 8, link_rate: 100Gbps, link_delay: 714ns}
transport: {name: mrc, params: {nic: deployed}}
traffic:
  - {pattern: alltoall, size: 1MiB}
sweep:
  traffic.0.size: [1MiB, 4MiB, 16MiB]
  faults:
    - []
    - [{name: loss-0_1, link: hosts, one_way: true, do: loss, fraction: 0.1%}]
    - [{name: loss-1, link: hosts, one_way: true, do: loss, fraction: 1%}]
