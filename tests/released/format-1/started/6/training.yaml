description: Four hosts train over your paths.py. A spine stops in step 2, and is back 3 ms later.
engine: sim
topology: {planes: 2, leaves: 2, spines: 4, link_rate: 100Gbps}
transport: paths.py:MyMrc
traffic:
  - {pattern: training, hosts: [h1, h3, h2, h4], size: 1MiB, steps: 4, compute: 100us}
faults:
  - {step: 2, at: 110us, for: 3ms, switch: p1s1, do: down}
