description: The sender loses a port. Both ends keep its plane for the delay to remap, scaled down here from a second.
engine: sim
topology: {planes: 4, leaves: 2, spines: 4, hosts_per_leaf: 4, link_rate: 25Gbps, link_delay: 714ns}
transport: {name: mrc, params: {nic: deployed, remap_delay: 200us}}
traffic:
  - {pattern: write, from: h1, to: h5, duration: 1ms}
  - {pattern: write, from: h5, to: h1, duration: 1ms}
faults:
  - {at: 200us, for: 500us, link: [h1, p1l1], do: down}
expect:
  faults.*.avoided_after_s: {min: 190us, max: 230us}
  faults.*.goodput_regained: {min: 95%}
