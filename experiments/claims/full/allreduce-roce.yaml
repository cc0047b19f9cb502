description: >-
  The ring all-reduce and its losses over 1 and 16 RoCE QPs, on one plane of 400G: 64 hosts, and 4 to 64 MiB.
engine: sim
timeout: 1s
topology: {planes: 1, leaves: 8, spines: 8, hosts_per_leaf: 8, link_rate: 400Gbps, link_delay: 714ns, nic_latency: 1.82us}
transport: {name: roce, params: {pfc: true}}
traffic:
  - pattern: allreduce
    size: 4MiB
    hosts: [h1, h9, h17, h25, h33, h41, h49, h57, h2, h10, h18, h26, h34, h42, h50, h58, h3, h11, h19, h27,
            h35, h43, h51, h59, h4, h12, h20, h28, h36, h44, h52, h60, h5, h13, h21, h29, h37, h45, h53, h61,
            h6, h14, h22, h30, h38, h46, h54, h62, h7, h15, h23, h31, h39, h47, h55, h63, h8, h16, h24, h32,
            h40, h48, h56, h64]
sweep:
  transport.params: [{qps: 1, pfc: true}, {qps: 16, pfc: true}]    # `mrclab claims` puts roce-tuning's winners here
  traffic.0.size: [4MiB, 16MiB, 64MiB]
  faults:
    - []
    - [{name: loss-0_1, link: hosts, one_way: true, do: loss, fraction: 0.1%}]
    - [{name: loss-1, link: hosts, one_way: true, do: loss, fraction: 1%}]
