description: One uplink fails and another turns lossy. The hosts' own probes name both, and later find them well.
topology: {link_rate: 3Mbps}
traffic:
  - {pattern: write, from: h1, to: h3, duration: 8s}
faults:
  - {at: 500ms, for: 4s, link: [p1l1, p1s1], do: down}
  - {at: 500ms, for: 4s, link: [p3l2, p3s2], do: loss, fraction: 10%}
health: [1s, 5s]
health_frames: 0  # small probes only: at this rate, full ones would outlast the faults
expect:
  health.0.findings.0.loss: 100%
  health.0.findings.1.loss: {min: 3%, max: 20%}
  health.1.lost: 0
