description: An uplink is dead for 300 us in the middle of a write, over your paths.py. No switch is told.
engine: sim
topology: {planes: 2, leaves: 2, spines: 4, link_rate: 100Gbps}
transport: paths.py:MyMrc
traffic:
  - {pattern: write, from: h1, to: h3, duration: 600us}
faults:
  - {name: uplink, at: 100us, for: 300us, link: [p1l1, p1s1], do: down}
