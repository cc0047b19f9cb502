# Drawn from your id. The check draws it again, so a change here does not count.
engine: sim
seed: 3982
topology: {planes: 4, leaves: 2, spines: 5, link_rate: 50G}
traffic:
- {from: h1, to: h3, size: 6080KiB}
faults:
- {name: loss, link: uplinks, do: loss, fraction: 0.5%}
