# Drawn from your id. The check draws it again, so a change here does not count.
engine: sim
seed: 3650
topology: {planes: 2, leaves: 2, spines: 3, link_rate: 100G, link_delay: 900ns}
transport:
  name: roce
  convergence: 1200us
  params: {qps: 16}
traffic:
- pattern: training
  hosts: [h1, h3, h2, h4]
  size: 640KiB
  steps: 2
  compute: 75us
faults:
- {step: 2, at: 85us, switch: p2s2, do: down}
