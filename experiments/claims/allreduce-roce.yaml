description: The same all-reduce over 1 and 16 RoCE QPs, on one plane of 400G.
engine: sim
timeout: 20ms
topology: rivals/testbed-single-plane
transport: roce
traffic:
  - pattern: allreduce
    hosts: [h1, h5, h9, h13, h2, h6, h10, h14, h3, h7, h11, h15, h4, h8, h12, h16]
    size: 8MiB
sweep:
  transport.params.qps: [1, 16]
  seed: [1, 2, 3]
