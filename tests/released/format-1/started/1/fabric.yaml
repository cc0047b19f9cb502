# The fabric of the picture. Leaves and spines are per plane.
planes: 4
leaves: 2
spines: 2
hosts_per_leaf: 2
link_rate: 100Gbps
