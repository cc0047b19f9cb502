description: A training loop loses a spine during its third step. Try it with `mrclab versus jobs/training`.
engine: sim
topology: 8x100g
traffic:
  - {pattern: training, hosts: [h1, h9, h2, h10], size: 4MiB, steps: 6, compute: 200us}
faults:
  - {step: 3, at: 210us, for: 2ms, switch: p1s1, do: reboot}
expect:
  jobs.training.verified: true
  faults.*.packets_hit: {min: 1}
