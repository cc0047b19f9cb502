description: >-
  An hour of training on 131,072 GPUs, with ten uplink flaps a minute and a spine's reboot. The rates and times
  are illustrative. Try it with `mrclab versus scale/hour`.
engine: flow
topology: 8x100g-131072
transport: {name: mrc, convergence: 1s}   # MRC does not wait for routing. A rival does
traffic:
  # The shape of Llama 3 405B
  - {pattern: llm, name: training, model: dense, layers: 126, hidden: 16384, ffn: 53248, heads: 128,
     tp: 8, pp: 16, microbatches: 16}
operations: {for: 1h}
faults:
  - {name: flaps, do: failures, of: uplinks, period: 6s, down_for: 25s}
  - {name: reboot, do: reboot, switch: p1s1, at: 30min, for: 2min}
expect:
  jobs.training.crashes: 0
