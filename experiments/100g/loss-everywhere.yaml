description: Every path loses 1% end to end, so there is nowhere better to go.
engine: sim
topology: 8x100g
traffic:
  - {pattern: write, from: h1, to: h9, size: 64MiB}
faults:
  - {link: all, do: loss, fraction: 0.25%}    # four links to a path
expect:
  flows.*.goodput_bps: {min: 700Gbps}    # 715 to 744 over ten seeds
  flows.*.timeouts: 0
