description: A ring all-reduce on four hosts, with every sum checked against numpy.
topology: {link_rate: 3Mbps}
traffic:
  - {pattern: allreduce, size: 1MiB}
expect:
  jobs.allreduce.verified: true
