description: A ring all-reduce of 8 MiB on 16 hosts, with every hop crossing a spine. One MRC QP, on 4 x 100G.
engine: sim
timeout: 20ms
topology: rivals/testbed
traffic:
  - pattern: allreduce
    hosts: [h1, h5, h9, h13, h2, h6, h10, h14, h3, h7, h11, h15, h4, h8, h12, h16]
    size: 8MiB
sweep:
  seed: [1, 2, 3]
