description: Random uplinks fail, about five at a time.
engine: sim
topology: 8x100g
traffic:
  - {pattern: write, from: h1, to: h9, duration: 1ms}
faults:
  - {at: 100us, for: 800us, link: uplinks, do: storm, period: 20us, down_for: 100us}
expect:
  faults.*.goodput_before_bps: {min: 760Gbps}
  faults.*.goodput_kept: {min: 90%}
