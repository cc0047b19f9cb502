description: Three path policies carry the same permutations, with clean uplinks and with lossy ones.
engine: sim
topology: {planes: 2, leaves: 2, spines: 4, hosts_per_leaf: 4, link_rate: 100Gbps}
traffic:
  - {pattern: permutation, size: 1MiB}
faults:
  - {name: noise, link: uplinks, do: loss, fraction: 0.1%}
sweep:
  transport.policy: [round-robin, random, reps]
  faults.noise.fraction: [0%, 1%]
  seed: [1, 2, 3]
expect:
  flows.*.verified: true
