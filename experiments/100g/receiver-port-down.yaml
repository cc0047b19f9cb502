description: One of the receiver's ports goes down. It tells the sender, who stops using that plane at once.
engine: sim
topology: 8x100g
traffic:
  - {pattern: write, from: h1, to: h9, duration: 1ms}
faults:
  - {at: 100us, for: 400us, link: [h9, p1l2], do: down}
expect:
  faults.*.goodput_before_bps: {min: 760Gbps}
  faults.*.goodput_kept: {min: 85%}
  faults.*.goodput_regained: {min: 99.5%}
  faults.*.avoided_after_s: {max: 15us}
