description: Three hosts share one receiver, at a link rate that two cores can carry.
topology: {link_rate: 5Mbps}
traffic:
  - {pattern: incast, to: h1, size: 4MiB}
expect:
  traffic.incast.fairness: {min: 0.95}
  traffic.incast.evictions: 0
