description: >-
  Thirty-one hosts write 256 KiB or 2 MiB each to one over MRC's ideal NIC, on 8 x 100G, with trimming and without.
engine: sim
timeout: 100ms
topology: 8x100g-32
traffic:
  - {name: incast, pattern: incast, to: h1, size: 256KiB}
sweep:
  traffic.incast.size: [256KiB, 2MiB]
  transport.params.trimming: [true, false]
  seed: [1, 2, 3]
