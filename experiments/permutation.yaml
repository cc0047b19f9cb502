description: Every host writes to another, at a link rate at which two cores can carry all four flows.
topology: {link_rate: 3Mbps}
traffic:
  - {pattern: permutation, size: 4MiB}
expect:
  traffic.permutation.slowest_bps: {min: 9Mbps}
  traffic.permutation.evictions: 0
