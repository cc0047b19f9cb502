description: >-
  Six hours of training on 131,072 GPUs, in which NICs, optics and leaves fail at random and a spine is serviced.
  A NIC's failure crashes the job, which restarts from its last checkpoint. Every rate and time is illustrative.
engine: flow
topology: 8x100g-131072
transport: {name: mrc, convergence: 1s}
traffic:
  - {pattern: llm, name: training, model: dense, layers: 126, hidden: 16384, ffn: 53248, heads: 128,
     tp: 8, pp: 16, microbatches: 16}
operations: {for: 6h, checkpoint_every: 10min, checkpoint_takes: 10s, restart_takes: 5min}
faults:
  - {name: nics, do: failures, of: nics, mtbf: 50y, down_for: 2h}
  - {name: optics, do: failures, of: optics, mtbf: 50y, down_for: 2h}
  - {name: leaves, do: failures, of: leaves, mtbf: 5y, down_for: 30min}
  - {do: maintenance, switch: p2s7, at: 3h, drain: 30s, for: 20min}
expect:
  jobs.training.completed: true
sweep:
  faults.nics.mtbf: [10y, 50y, 250y]
  seed: [1, 2, 3]
