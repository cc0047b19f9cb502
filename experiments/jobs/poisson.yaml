description: A thousand flows of mixed sizes arrive at random, and offer half of what the hosts' links can carry.
engine: sim
topology: {planes: 4, leaves: 4, spines: 4, hosts_per_leaf: 4, link_rate: 100G}
traffic:
  - {pattern: poisson, file: mixed.cdf, load: 50%, flows: 1000}
expect:
  flows.*.slowdown: {min: 1}
  traffic.poisson.slowdown_p50: {max: 2}
