# The reference with the same uplink capacity in unequal links: half at 150G and half at 50G.
planes: 8
leaves: 4
spines: 4
hosts_per_leaf: 4
link_rate: 100Gbps
link_delay: 1us
link_overrides:
  - {at: [s1, s2], rate: 150Gbps}
  - {at: [s3, s4], rate: 50Gbps}
