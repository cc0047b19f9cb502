description: Seven hosts write to one. Switches report their load from the real depth of their queues, and senders keep it at 95%.
engine: sim
p4: ../../p4/hpcc.p4
entries: hpcc.py:entries
topology: {planes: 1, spines: 4, hosts_per_leaf: 4, link_rate: 100Gbps, ecn: false}
transport:
  name: hpcc.py:EchoingMrc
  cc: hpcc.py:Hpcc
  params: {sack_every: 1, incast_penalty: false, pacing: false}  # so that this controller works alone
traffic:
  - {pattern: incast, to: h1, size: 2MiB}
expect:
  traffic.incast.efficiency: {min: 85%}
  metrics.load.mean: {min: 0.9, max: 1.1}
  table_writes_after_boot: 0
