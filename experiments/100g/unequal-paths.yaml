description: Half the paths have twice the delay. Reordering is not taken for loss.
engine: sim
topology:
  planes: 8
  leaves: 2
  spines: 8
  hosts_per_leaf: 8
  link_rate: 100Gbps
  link_overrides:
    - {at: [s1, s2, s3, s4], delay: 3.4us}    # a round trip of 19 µs, against 9.4
traffic:
  - {pattern: write, from: h1, to: h9, size: 64MiB}
expect:
  flows.*.resent_share: {max: 1%}
  flows.*.out_of_order: {min: 5000}
