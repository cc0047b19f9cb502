description: The same job, flap and reboot over 16 RoCE QPs, on one plane of 800G. Routing converges in 1 ms.
engine: sim
timeout: 20ms
topology: {planes: 1, leaves: 2, spines: 8, hosts_per_leaf: 8, link_rate: 800Gbps}
transport: {name: roce, convergence: 1ms, params: {qps: 16}}
traffic:
  - {pattern: training, hosts: [h1, h9, h2, h10], size: 4MiB, steps: 6, compute: 130us}
sweep:
  faults:    # each starts while step 2 is communicating
    - []
    - [{name: flap, step: 2, at: 150us, for: 3ms, link: [p1l1, p1s1], do: flap, period: 300us}]
    - [{name: reboot, step: 2, at: 150us, for: 3ms, switch: p1s1, do: reboot}]
  seed: [1, 2, 3]
