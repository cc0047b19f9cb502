format: 1
description: Most of what an experiment can say.
engine: sim
topology:
  kind: two-tier
  planes: 2
  leaves: 2
  spines: 2
  hosts_per_leaf: 2
  link_rate: 100Gbps
  uplink_rate: 200Gbps
  link_delay: 1us
  link_overrides:
  - link:
    - p1l1
    - p1s2
    rate: 100Gbps
  mtu: 1KiB
  queue_limit: 64KiB
  trimming: true
  ecn: true
transport:
  name: mrc
  policy: reps
  cc: nscc
  params:
    mpr: 8
compiler: builtin
seed: 7
timeout: 10ms
traffic:
- pattern: write
  name: one
  at: 0us
  from:
  - h1
  to: h3
  size: 256KiB
- pattern: incast
  name: incast
  at: 5us
  to: h2
  size: 32KiB
- pattern: training
  name: training
  at: 0us
  hosts:
  - h2
  - h4
  size: 32KiB
  steps: 2
  compute: 5us
faults:
- name: uplink
  at: 2us
  for: 20us
  link:
  - p1l1
  - p1s1
  do: down
- name: loss
  at: 0us
  step: 2
  link:
  - p2l2
  - p2s1
  do: loss
  one_way: true
  fraction: 1%
health:
- 1us
capture: []
expect:
  flows.*.verified:
    equals: true
