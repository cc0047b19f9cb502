# Drawn from your id. The check draws it again, so a change here does not count.
engine: sim
seed: 3262
topology:
  planes: 1
  spines: 3
  link_rate: 100G
  link_overrides:
  - link: [p1l1, p1s2]
    delay: 4us
traffic:
- {from: h1, to: h3, size: 4416KiB}
faults:
- {link: uplinks, do: loss, fraction: 0.7%}
