description: An uplink slows to 3 Mb/s, with ECN off. Switches write their backlog into packets, and the sender steers by it.
p4: ../../p4/telemetry.p4
entries: telemetry.py:entries
topology: {planes: 2, spines: 2, hosts_per_leaf: 1, link_rate: 10Mbps, ecn: false}
transport:
  name: telemetry.py:TelemetryMrc
  policy: telemetry.py:LeastBacklog
  params: {sack_every: 1}  # a SACK echoes one packet's reading
traffic:
  - {pattern: write, from: h1, to: h2, duration: 5s}
faults:
  - {name: slow, at: 1s, link: [p1l1, p1s1], do: slow, rate: 3Mbps}
expect:
  metrics.backlog.max: {min: 3}
  faults.slow.goodput_kept: {min: 95%}
  flows.*.trims: {max: 10}
  table_writes_after_boot: 0
