description: A link fails only in the direction that SACKs take. No forward path is blamed.
engine: sim
topology: 8x100g
traffic:
  - {pattern: write, from: h1, to: h9, duration: 1ms}
faults:
  - {at: 100us, for: 400us, link: [h9, p1l2], do: down, one_way: true}
expect:
  faults.*.goodput_before_bps: {min: 760Gbps}
  faults.*.goodput_kept: {min: 97%}
  flows.*.evictions: 0
