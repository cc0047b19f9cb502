format: 1
description: Most of what an experiment can say.
engine: sim
topology: topology.yaml
transport: {name: mrc, policy: reps, cc: nscc, params: {mpr: 8}}
seed: 7
timeout: 10ms
traffic:
  - {name: one, pattern: write, from: h1, to: h3, size: 256KiB}
  - {pattern: incast, to: h2, size: 32KiB, at: 5us}
  - {pattern: training, hosts: [h2, h4], size: 32KiB, steps: 2, compute: 5us}
faults:
  - {name: uplink, at: 2us, for: 20us, link: [p1l1, p1s1], do: down}
  - {step: 2, link: [p2l2, p2s1], do: loss, fraction: 1%, one_way: true}
health: [1us]
expect:
  flows.*.verified: true
