description: One 32 MiB write on 4 x 100G, with 0 to 10% of packets lost on every path, both ways. RoCE has 16 QPs.
engine: sim
timeout: 200ms
topology: rivals/testbed
traffic:
  - {from: h1, to: h5, size: 32MiB}
sweep:
  transport: [mrc, metaroce, {name: roce, params: {qps: 16}}]
  faults:    # a path has two uplinks, so each loses 1 - sqrt(1 - the percentage in the name)
    - []
    - [{name: loss-0_1, link: uplinks, do: loss, fraction: 0.05001%}]
    - [{name: loss-1, link: uplinks, do: loss, fraction: 0.5013%}]
    - [{name: loss-2, link: uplinks, do: loss, fraction: 1.005%}]
    - [{name: loss-5, link: uplinks, do: loss, fraction: 2.532%}]
    - [{name: loss-10, link: uplinks, do: loss, fraction: 5.132%}]
  seed: [1, 2, 3]
