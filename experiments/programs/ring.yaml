description: A Python program on each host writes to the next, while an uplink fails.
traffic:
  - {name: ring, pattern: program, command: python ring.py}
faults:
  - {name: uplink, step: 4, for: 400ms, link: [p1l1, p1s1], do: down}
expect:
  programs.ring.completed: true
  flows.*.bytes: 2560KiB
  faults.uplink.packets_hit: {min: 1}
  table_writes_after_boot: 0
