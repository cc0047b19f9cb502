description: One MetaRoCE connection over 8 x 100G, with 1% of its packets and ACKs lost.
engine: sim
topology: rivals/two-tier
transport: metaroce
traffic:
  - {pattern: write, from: h1, to: h9, size: 32MiB}
faults:
  - {do: loss, link: uplinks, fraction: 0.5%}    # a path crosses two
expect:
  flows.*.verified: true
  flows.*.resent_share: {min: 0.005, max: 0.02}  # only what was lost is sent again
  flows.*.goodput_bps: {min: 600Gbps}
