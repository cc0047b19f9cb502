description: The same writes over one RoCE QP each, on one plane of 400G.
engine: sim
timeout: 20ms
topology: rivals/testbed-single-plane
transport: roce
traffic:
  - {pattern: permutation, size: 8MiB}
sweep:
  seed: [1, 2, 3]
