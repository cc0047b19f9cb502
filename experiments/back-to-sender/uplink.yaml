description: Three hosts share one uplink. Their leaf sends each packet that it trims straight back to its sender.
p4: ../../p4/back-to-sender.p4
topology: {planes: 1, spines: 1, hosts_per_leaf: 3, link_rate: 10Mbps, ecn: false}
transport: returned.py:BackToSender
traffic:
  - {pattern: write, from: h1, to: h4, size: 512KiB}
  - {pattern: write, from: h2, to: h5, size: 512KiB}
  - {pattern: write, from: h3, to: h6, size: 512KiB}
expect:
  switch_counters.returned: {min: 1}
  flows.*.losses: 0
  table_writes_after_boot: 0
