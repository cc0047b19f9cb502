description: Every host writes 16 MiB to another.
engine: sim
topology: 8x100g
traffic:
  - {pattern: permutation, size: 16MiB}
expect:
  traffic.*.slowest_bps: {min: 680Gbps}    # 85% of line rate
  traffic.*.evictions: 0
