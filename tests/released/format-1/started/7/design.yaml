# Your fabric. Leaves and spines are per plane.
planes: 4
leaves: 3
spines: 1
hosts_per_leaf: 10
link_rate: 25G
uplink_rate: 165G
