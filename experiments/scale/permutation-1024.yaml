description: 1,024 hosts on 512 switches each write 256 KiB to another.
engine: sim
topology: 8x100g-1024
traffic:
  - {pattern: permutation, size: 256KiB}
expect:
  traffic.permutation.evictions: 0
