description: A leaf fails and recovers with probing off. Its plane is never used again.
engine: sim
topology: 8x100g
transport: {params: {probing: false}}
traffic:
  - {pattern: write, from: h1, to: h9, duration: 1ms}
faults:
  - {at: 100us, for: 400us, switch: p1l2, do: down}
expect:
  flows.*.restorations: 0
  faults.*.goodput_regained: {max: 88%}
