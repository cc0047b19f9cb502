description: A path policy and a congestion controller from the files beside this one.
topology: {link_rate: 5Mbps}
transport:
  policy: lowest_delay.py:LowestDelay
  cc: aimd.py:Aimd
  params: {explore: 0.2}
traffic:
  - {pattern: incast, to: h1, size: 1MiB}
expect:
  metrics.rtt_s.count: {min: 1}
  metrics.cwnd_after_trim.count: {min: 1}
