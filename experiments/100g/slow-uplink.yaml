description: An uplink drops to a twentieth of its rate.
engine: sim
topology: 8x100g
traffic:
  - {pattern: write, from: h1, to: h9, duration: 1ms}
faults:
  - {at: 100us, for: 400us, link: [p1l1, p1s1], do: slow, rate: 5Gbps}
expect:
  faults.*.goodput_before_bps: {min: 760Gbps}
  faults.*.goodput_kept: {min: 95%}
  table_writes_after_boot: 0
