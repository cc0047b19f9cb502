description: One write across leaves, sprayed over every plane and spine.
topology: default
traffic:
  - {pattern: write, from: h1, to: h3, size: 16MiB}
expect:
  flows.*.goodput_bps: {min: 34Mbps}    # 85% of the host's four links
  flows.*.out_of_order: {min: 1}
  flows.*.plane_imbalance: {max: 10%}
  flows.*.evictions: 0
