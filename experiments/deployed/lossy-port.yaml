description: A host's link loses half of its frames. The deployed NIC keeps using it until it is on the denylist.
engine: sim
topology: {planes: 4, leaves: 2, spines: 4, hosts_per_leaf: 4, link_rate: 25Gbps, link_delay: 714ns}
transport: {name: mrc, params: {nic: deployed}}
traffic:
  - {pattern: write, from: h1, to: h5, duration: 1500us}
faults:
  - {name: lossy, at: 200us, link: [h1, p1l1], do: loss, fraction: 50%}
  - {name: denied, at: 1200us, link: [h1, p1l1], do: deny}
expect:  # With --set transport.params.nic=ideal, it evicts the plane's paths, and loses a tenth as many.
  flows.*.losses: {min: 300, max: 420}  # half of the 738 packets that the port sends in 1 ms, and none once denied
