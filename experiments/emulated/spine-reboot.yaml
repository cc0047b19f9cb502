description: A spine reboots in real time. With BMv2, its process really restarts.
topology: default
traffic:
  - {pattern: write, from: h1, to: h3, duration: 5s}
faults:
  - {at: 1s, for: 1500ms, switch: p1s1, do: reboot}
expect:
  faults.*.goodput_kept: {min: 85%}
  switch_reboots: 1
  table_writes_after_boot: 0
