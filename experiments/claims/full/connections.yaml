description: >-
  Sixteen hosts each write 16,000 KiB to another over MetaRoCE, on 4 and 8 planes of 100G: on one connection each,
  or on 250.
engine: sim
timeout: 100ms
topology: rivals/testbed
transport: metaroce
traffic:
  - {name: few, pattern: permutation, size: 16000KiB}
sweep:
  topology.planes: [4, 8]
  traffic:
    - [{name: few, pattern: permutation, size: 16000KiB}]
    - [{name: many, pattern: permutation, size: 64KiB, connections: 250}]
