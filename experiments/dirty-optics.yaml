description: Bit errors take 3% of an uplink's data frames, and 1% on a host's link one way. A health check measures both.
engine: sim
topology: {planes: 2, leaves: 2, spines: 2, hosts_per_leaf: 2, link_rate: 100Gbps}
traffic:
  - {pattern: write, from: h1, to: h3, duration: 200us}
faults:
  - {link: [p1l1, p1s1], do: loss, ber: 9e-7}
  - {link: [p2l2, h3], one_way: true, do: loss, ber: 3e-7}
health: [100us]
expect:
  health.0.findings.0.loss_low: {min: 2%, max: 3%}
  health.0.findings.0.loss_high: {min: 3%, max: 4%}
  health.0.findings.1.directions.0.lost: 0
  health.0.findings.1.directions.1.loss: {min: 0.6%, max: 1.4%}
