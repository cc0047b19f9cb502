# Four hosts and 16 switches. One write at full rate fits on two cores, on either switch.
planes: 4
leaves: 2            # per plane
spines: 2            # per plane
hosts_per_leaf: 2
link_rate: 10Mbps
