description: >-
  Each host sends to the next and receives from the last over one MRC QP, on 8 x 100G (Cluster B), with every hop
  crossing a spine. Hosts: 64, for 42,000. Size: 1 to 32 MiB, which is 1/64 of the paper's 64 MB to 2 GB. Rates and
  times are not scaled.
engine: sim
timeout: 100ms
topology: {planes: 8, leaves: 8, spines: 8, hosts_per_leaf: 8, link_rate: 100Gbps, link_delay: 714ns}
traffic:
  - pattern: sendrecv
    size: 1MiB
    hosts: [h1, h9, h17, h25, h33, h41, h49, h57, h2, h10, h18, h26, h34, h42, h50, h58, h3, h11, h19, h27,
            h35, h43, h51, h59, h4, h12, h20, h28, h36, h44, h52, h60, h5, h13, h21, h29, h37, h45, h53, h61,
            h6, h14, h22, h30, h38, h46, h54, h62, h7, h15, h23, h31, h39, h47, h55, h63, h8, h16, h24, h32,
            h40, h48, h56, h64]
sweep:
  transport.params: [{nic: deployed}]
  traffic.0.size: [1MiB, 2MiB, 4MiB, 8MiB, 16MiB, 32MiB]
