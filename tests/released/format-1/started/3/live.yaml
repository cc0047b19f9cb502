description: One write in real time, on the paths that your policy chooses.
engine: mininet
topology: default
transport: {name: mrc, policy: "policies.py:Reps"}
traffic:
  - {from: h1, to: h3, size: 1MiB}
