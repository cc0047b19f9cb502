description: An uplink loses one packet in five, and is dropped from use.
engine: sim
topology: 8x100g
traffic:
  - {pattern: write, from: h1, to: h9, duration: 1ms}
faults:
  - {at: 100us, link: [p1l1, p1s1], do: loss, fraction: 20%}
expect:
  faults.*.goodput_before_bps: {min: 760Gbps}
  faults.*.goodput_kept: {min: 95%}
  flows.*.evictions: {min: 1}
  flows.*.losses: {max: 20}    # left in use, it would lose about 65
