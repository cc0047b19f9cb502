description: An uplink fails for 2 s in the middle of a write. No switch is told, and the sender routes round it.
topology: default
traffic:
  - {pattern: write, from: h1, to: h3, size: 16MiB}
faults:
  - {name: uplink, at: 500ms, for: 2s, link: [p1l1, p1s1], do: down}
expect:
  faults.uplink.goodput_kept: {min: 80%}
  faults.uplink.avoided_after_s: {max: 150ms}
  faults.uplink.reused_after_s: {max: 1s}
  table_writes_after_boot: 0
