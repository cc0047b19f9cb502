description: Three hosts write to one through small queues. Switches trim, and no path is blamed for it.
topology: {link_rate: 5Mbps, queue_limit: 20KiB}
traffic:
  - {pattern: incast, to: h1, size: 2MiB}
expect:
  traffic.incast.trims: {min: 1}
  traffic.incast.evictions: 0
