description: Three hosts write to one in real time, through your P4.
engine: mininet
topology: {link_rate: 5Mbps, queue_limit: 20KiB}
p4: p4/mrc.p4
traffic:
  - {pattern: incast, to: h1, size: 512KiB}
