description: An uplink fails, and is avoided within 100 µs.
engine: sim
topology: 8x100g
traffic:
  - {pattern: write, from: h1, to: h9, duration: 1ms}
faults:
  - {at: 100us, for: 500us, link: [p1l1, p1s1], do: down}
expect:
  faults.*.goodput_before_bps: {min: 760Gbps}
  faults.*.avoided_after_s: {max: 100us}
  faults.*.goodput_kept: {min: 97%}
  flows.*.restorations: 1
