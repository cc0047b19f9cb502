description: An incast with trimming off. Congestion now looks like failure, and healthy paths are evicted.
engine: sim
topology: 8x100g
transport: {params: {trimming: false}}
traffic:
  - {pattern: incast, to: h1, size: 2MiB}
expect:
  traffic.incast.trims: 0
  traffic.incast.evictions: {min: 1}
