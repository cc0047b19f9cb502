# Drawn from your id. The check draws it again, so a change here does not count.
engine: sim
seed: 3650
topology: {planes: 2, leaves: 2, spines: 3, link_rate: 100G, link_delay: 900ns}
transport:
  name: mrc
  params: {probes_to_restore: 4}
traffic:
- {pattern: write, from: h1, to: h3, duration: 650us}
faults:
- at: 39us
  for: 149us
  link: [p2l2, p2s2]
  do: down
