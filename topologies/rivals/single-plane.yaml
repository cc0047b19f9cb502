# The reference as one plane: 1 x 800G per host.
planes: 1
leaves: 4
spines: 4
hosts_per_leaf: 4
link_rate: 800Gbps
link_delay: 1us
