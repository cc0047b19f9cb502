description: >-
  The same job and reboot over 16 RoCE QPs, on one plane of 800G. Routing converges in 1 ms.
engine: sim
timeout: 100ms
topology: {planes: 1, leaves: 2, spines: 8, hosts_per_leaf: 8, link_rate: 800Gbps, link_delay: 714ns, nic_latency: 1.82us}
transport: {name: roce, convergence: 1ms, params: {pfc: true}}
traffic:
  - {pattern: training, hosts: [h1, h9, h2, h10], size: 2MiB, steps: 6, compute: 65us}
sweep:
  transport.params: [{qps: 16, pfc: true, dcqcn: true}, {qps: 16, pfc: true, dcqcn: paper}]
  faults:    # it starts while step 2 is communicating
    - []
    - [{name: reboot, step: 2, at: 75us, for: 3ms, switch: p1s1, do: reboot}]
