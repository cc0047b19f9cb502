description: Four hosts train a small model with NumPy and the Python verbs, while a spine fails.
engine: sim
topology: {planes: 2, link_rate: 100G}
traffic:
  - {name: training, pattern: program, hosts: [h1, h3, h2, h4], command: python regression.py}
faults:
  - {name: spine, step: 3, switch: p1s1, do: down}
expect:
  programs.training.completed: true
  faults.spine.packets_hit: {min: 1}
