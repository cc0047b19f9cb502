description: Every host writes 8 MiB to another over MRC, on 4 x 100G. A core four times as fast shows what the real one costs.
engine: sim
timeout: 20ms
topology: rivals/testbed
traffic:
  - {pattern: permutation, size: 8MiB}
sweep:
  topology.uplink_rate: [100Gbps, 400Gbps]
  seed: [1, 2, 3]
