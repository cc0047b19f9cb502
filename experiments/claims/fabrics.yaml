description: >-
  A permutation and an all-to-all of 4 MiB a host over MRC's ideal NIC, on six healthy fabrics of 16 hosts with 800G
  each.
engine: sim
timeout: 100ms
topology: rivals/two-tier
traffic:
  - {name: permutation, pattern: permutation, size: 4MiB}
sweep:
  topology:
    - rivals/two-tier
    - rivals/fat-links
    - rivals/mesh
    - rivals/overprovisioned
    - rivals/oversubscribed
    - rivals/unequal-links
  traffic:
    - [{name: permutation, pattern: permutation, size: 4MiB}]
    - [{name: alltoall, pattern: alltoall, size: 4MiB}]
