description: >-
  Four hosts train for 6 steps over MRC on 8 x 100G: 130 us of compute, then a 4 MiB all-reduce. From step 2, for 3
  ms, an uplink flaps every 300 us, a spine reboots, or a host's port is down, with a remap delay of 50 us. The
  paper's jobs had 50,000 to 75,000 GPUs, and outages of minutes.
engine: sim
timeout: 100ms
topology: 8x100g-measured
transport: {name: mrc, params: {nic: deployed, remap_delay: 50us}}
traffic:
  - {pattern: training, hosts: [h1, h9, h2, h10], size: 4MiB, steps: 6, compute: 130us}
sweep:
  faults:    # each starts while step 2 is communicating
    - []
    - [{name: flap, step: 2, at: 150us, for: 3ms, link: [p1l1, p1s1], do: flap, period: 300us}]
    - [{name: reboot, step: 2, at: 150us, for: 3ms, switch: p1s1, do: reboot}]
    - [{name: port, step: 2, at: 150us, for: 3ms, link: [h1, p1l1], do: down}]
  seed: [1, 2, 3]
