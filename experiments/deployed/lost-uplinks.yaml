description: A leaf loses three of its four uplinks in one plane, and the deployed NIC slows every plane for it.
engine: sim
topology: {planes: 4, leaves: 2, spines: 4, hosts_per_leaf: 4, link_rate: 25Gbps, link_delay: 714ns}
transport: {name: mrc, params: {nic: deployed}}
traffic:
  - {pattern: write, from: h1, to: h5, duration: 800us}
  - {pattern: write, from: h2, to: h6, duration: 800us}
faults:
  - {link: [p1l1, p1s1], do: down}
  - {link: [p1l1, p1s2], do: down}
  - {link: [p1l1, p1s3], do: down}
expect:  # With --set transport.params.nic=ideal, the three whole planes stay full, and it misses this.
  faults.0.goodput_during_bps: {min: 96Gbps, max: 144Gbps}  # of both flows: from four uplinks, to three planes of two ports
