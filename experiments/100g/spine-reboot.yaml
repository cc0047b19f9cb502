description: A spine reboots. It loses its tables and is programmed once more.
engine: sim
topology: 8x100g
traffic:
  - {pattern: write, from: h1, to: h9, duration: 1ms}
faults:
  - {at: 100us, for: 400us, switch: p1s1, do: reboot}
expect:
  faults.*.goodput_before_bps: {min: 760Gbps}
  faults.*.goodput_kept: {min: 97%}
  faults.*.goodput_regained: {min: 99.5%}
  switch_reboots: 1
  table_writes_after_boot: 0
