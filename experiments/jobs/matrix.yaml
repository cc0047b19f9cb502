description: Traffic from an htsim connection matrix, with a transfer that waits for two others.
engine: sim
topology: 8x100g
traffic:
  - {pattern: matrix, file: gather.cm, start_unit: ps}
expect:
  traffic.matrix.flows: 4
  flows.matrix/h9-h1.start_s: {min: 40us}
