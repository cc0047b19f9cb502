description: 128 hosts each write 2 MB to another. The simulator's speed is measured on this.
engine: sim
topology: 8x100g-128
traffic:
  - {pattern: permutation, size: 2MB}
expect:
  traffic.permutation.evictions: 0
