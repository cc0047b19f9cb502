description: >-
  A model of 75,776 GPUs with 4 x 200G, which train for 10 minutes. Either ten uplinks flap each minute, or a spine
  stops forwarding, is rebooted after 3 minutes, and returns 2 minutes later.
engine: flow
topology:
  planes: 4
  leaves: 296
  spines: 256
  hosts_per_leaf: 256
  link_rate: 200Gbps
  node: {gpus: 4, link_rate: 3600Gbps, latency: 1us, rails: true}
transport: {name: mrc, params: {nic: deployed}}
traffic:
  - {pattern: llm, name: training, model: dense, tp: 4, pp: 16, microbatches: 16}
operations: {for: 10min}
sweep:
  faults:
    - [{name: flaps, do: failures, of: uplinks, period: 6s, down_for: 25s}]
    - [{name: hang, at: 2min, for: 3min, switch: p1s1, do: down}, {at: 5min, for: 2min, switch: p1s1, do: reboot}]
  seed: [1]
