description: A whole plane loses power.
engine: sim
topology: 8x100g
traffic:
  - {pattern: write, from: h1, to: h9, duration: 1ms}
faults:
  - {at: 100us, for: 400us, plane: 2, do: down}
expect:
  faults.*.goodput_before_bps: {min: 760Gbps}
  faults.*.goodput_kept: {min: 85%}
  faults.*.goodput_regained: {min: 99.5%}
