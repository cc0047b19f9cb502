description: One write across the fabric, through your P4.
engine: sim
topology: default
p4: p4/mrc.p4
timeout: 2s
traffic:
  - {pattern: write, from: h1, to: h3, size: 1MiB}
