description: Fifteen hosts write to one, while a bystander writes to its neighbour.
engine: sim
topology: 8x100g-32
traffic:
  - {pattern: incast, to: h1, from: [h9, h10, h11, h12, h13, h17, h18, h19, h20, h21, h25, h26, h27, h28, h29], size: 8MiB}
  - {name: bystander, pattern: write, from: h32, to: h2, size: 112MiB}
expect:
  traffic.incast.goodput_bps: {min: 720Gbps}    # 90% of the receiver's links
  traffic.incast.fairness: {min: 0.95}
  traffic.*.evictions: 0
  flows.bystander.goodput_bps: {min: 730Gbps}    # 95% of the 768 Gb/s that it gets alone
