description: An uplink flaps. Each time it relapses, it must pass more probes to return.
engine: sim
topology: 8x100g
traffic:
  - {pattern: write, from: h1, to: h9, duration: 2ms}
faults:
  - {at: 100us, for: 1600us, link: [p1l1, p1s1], do: flap, period: 400us}
expect:
  faults.*.goodput_before_bps: {min: 760Gbps}
  faults.*.goodput_kept: {min: 97%}
  flows.*.evictions: {min: 2, max: 3}
