description: >-
  A ring all-reduce over MetaRoCE on 4 x 100G, with every hop crossing a spine. Each NIC drops 0, 1% or 10% of
  incoming packets. Meta states neither its fabric, its message size nor where it dropped packets, so these are as
  for Fig. 16. Hosts: 8, for 64 nodes. Size: 32 MiB, so that each step moves as much as with 256 MiB on 64.
engine: sim
timeout: 1s
topology: {planes: 4, leaves: 2, spines: 4, hosts_per_leaf: 4, link_rate: 100Gbps, link_delay: 714ns, nic_latency: 1.82us}
transport: metaroce
traffic:
  - pattern: allreduce
    size: 32MiB
    hosts: [h1, h5, h2, h6, h3, h7, h4, h8]
sweep:
  faults:
    - []
    - [{name: loss-1, link: hosts, one_way: true, do: loss, fraction: 1%}]
    - [{name: loss-10, link: hosts, one_way: true, do: loss, fraction: 10%}]
