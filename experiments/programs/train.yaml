description: PyTorch trains a model on four hosts while an uplink flaps and a spine reboots. It needs `make torch`.
topology: default
traffic:
  - {name: train, pattern: program, hosts: [h1, h3, h2, h4], command: python train.py}
faults:
  - {name: flap, step: 5, at: 20ms, for: 600ms, link: [p1l1, p1s1], do: flap, period: 400ms}
  - {name: reboot, step: 13, at: 20ms, for: 1s, switch: p2s2, do: reboot}
expect:
  programs.train.completed: true
  programs.train.values.loss.19: {max: 0.3}
  faults.*.packets_hit: {min: 1}
  table_writes_after_boot: 0
