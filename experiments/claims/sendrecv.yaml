description: >-
  Each host sends to the next and receives from the last over one MRC QP, on 8 x 100G (Cluster B), with every hop
  crossing a spine. Hosts: 4, for 42,000. Size: 1 to 32 MiB, which is 1/64 of the paper's 64 MB to 2 GB. Rates and
  times are not scaled.
engine: sim
timeout: 100ms
topology: {planes: 8, leaves: 2, spines: 8, hosts_per_leaf: 2, link_rate: 100Gbps, link_delay: 714ns}
traffic:
  - pattern: sendrecv
    size: 1MiB
    hosts: [h1, h3, h2, h4]
sweep:
  transport.params: [{nic: deployed}, {nic: ideal}]
  traffic.0.size: [1MiB, 2MiB, 4MiB, 8MiB, 16MiB, 32MiB]
