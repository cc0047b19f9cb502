description: Bit errors kill most data packets on an uplink, but small probes mostly survive and bring it back.
engine: sim
topology: 8x100g
traffic:
  - {pattern: write, from: h1, to: h9, duration: 1ms}
faults:
  - {at: 100us, link: [p1l1, p1s1], do: loss, ber: 1e-4}
expect:
  faults.*.goodput_before_bps: {min: 760Gbps}
  faults.*.goodput_kept: {min: 97%}
  flows.*.evictions: {min: 2}
